title: "UPL, Table 3: which teachers make the pseudo-labels"
sources: [ucf101-coop, sun397-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 1}
seeds: 1
pseudo_labels: true
rows:
  - {name: RN50, method: upl, teachers: [RN50], paper: {ucf101-coop: 64.84, sun397-coop: 62.83},
     paper_pseudo_labels: {ucf101-coop: 79.34, sun397-coop: 78.87}}
  - {name: RN50x64, method: upl, teachers: [RN50x64], paper: {ucf101-coop: 68.71, sun397-coop: 64.87},
     paper_pseudo_labels: {ucf101-coop: 88.38, sun397-coop: 83.47}}
  - {name: ViT-L/14, method: upl, teachers: [ViT-L-14], paper: {ucf101-coop: 67.72, sun397-coop: 64.77},
     paper_pseudo_labels: {ucf101-coop: 90.50, sun397-coop: 83.95}}
  - {name: Ensemble, method: upl, teachers: [RN50, RN101, RN50x4, RN50x16, RN50x64, ViT-B-32, ViT-B-16,
     ViT-L-14], paper: {ucf101-coop: 68.86, sun397-coop: 65.02}, paper_pseudo_labels: {ucf101-coop: 90.51,
     sun397-coop: 87.18}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.prompts: "The paper's ablations use one prompt."
  teachers: "The paper varies it."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The paper's ViT-B/14 does not exist; we take it for ViT-L/14."
