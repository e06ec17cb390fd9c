title: "UPL, Table 2 and Figures 3 and 4: a threshold against top-K, and the quality of the pseudo-labels"
sources: [ucf101-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 1}
seeds: 1
per_class: true
pseudo_labels: true
rows:
  - {name: Confidence 0.3, method: upl, settings: {labels.source: threshold, labels.threshold: 0.3},
     paper: {ucf101-coop: 63.83}}
  - {name: Confidence 0.9, method: upl, settings: {labels.source: threshold, labels.threshold: 0.9},
     paper: {ucf101-coop: 57.32}}
  - {name: Top-16, method: upl, paper: {ucf101-coop: 64.84}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.prompts: "The paper's ablations use one prompt."
  labels.source: "The paper varies it."
  labels.threshold: "The paper varies it."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The figures are in plot.png, and their values in pseudo-labels.parquet and reliability.parquet."
