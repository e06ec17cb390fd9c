title: "UPL, Figure 5: each teacher's accuracy by class"
sources: [ucf101-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 1}
seeds: 1
per_class: true
rows:
  - {name: UPL*, method: upl, teachers: [RN50, RN101, RN50x4, RN50x16, RN50x64, ViT-B-32, ViT-B-16, ViT-L-14]}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.prompts: "The paper's ablations use one prompt."
  teachers: "UPL* averages the probabilities of the paper's eight CLIP models."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
