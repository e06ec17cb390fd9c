title: "UPL, Figure 6: how many pseudo-labels a class"
sources: [caltech101-coop, ucf101-coop, dtd-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 1}
seeds: 1
rows:
  - {name: UPL, method: upl, sweep: {labels.k: [2, 4, 8, 12, 16]}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.prompts: "The paper's ablations use one prompt."
  labels.k: "The paper varies it."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The data sets are those of the paper's other studies."
