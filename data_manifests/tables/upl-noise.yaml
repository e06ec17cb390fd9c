title: "UPL's study of noise: each class's pseudo-labels against its gain"
sources: [ucf101-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 16}
seeds: 1
per_class: true
pseudo_labels: true
rows:
  - {name: CLIP, method: zero-shot}
  - {name: UPL, method: upl}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The prompts' probabilities are averaged, as in the paper. The authors' code averages their logits."
  - "Each class's pseudo-label accuracy is in pseudo-labels.parquet, and its accuracy in per-class.parquet."
