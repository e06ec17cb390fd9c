title: "UPL, Table 4: the length of the prompt"
sources: [caltech101-coop, dtd-coop, stanford-cars-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 1}
seeds: 1
rows:
  - {name: Length 4, method: upl, settings: {train.length: 4}, paper: {caltech101-coop: 89.81,
     dtd-coop: 46.02}}
  - {name: Length 8, method: upl, settings: {train.length: 8}, paper: {caltech101-coop: 89.58,
     dtd-coop: 46.28}}
  - {name: Length 16, method: upl, settings: {train.length: 16}, paper: {caltech101-coop: 89.79,
     dtd-coop: 45.98}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.prompts: "The paper's ablations use one prompt."
  train.length: "The paper varies it."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The data sets are inferred from the size of the paper's figures. The third is a guess, so its figures
     (59.36, 60.61, 60.75) are not shown."
