title: "UPL, Tables 8 and 9: the words nearest the learnt prompts"
sources: [imagenet, food101-coop, oxford-pets-coop, dtd-coop, ucf101-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 4}
seeds: 1
rows:
  - {name: UPL, method: upl}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.prompts: "Table 9 shows four prompts."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The words are in words.parquet."
