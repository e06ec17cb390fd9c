title: "UPL, Table 6: where the class name stands"
sources: [caltech101-coop, ucf101-coop, dtd-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 16}
seeds: 1
rows:
  - {name: CLIP, method: zero-shot, templates: [open_clip], paper: {caltech101-coop: 86.09,
     ucf101-coop: 62.70, dtd-coop: 41.61}}
  - {name: Front, method: upl, settings: {train.position: front}, paper: {caltech101-coop: 89.98,
     ucf101-coop: 66.48, dtd-coop: 46.99}}
  - {name: Middle, method: upl, settings: {train.position: middle}, paper: {caltech101-coop: 90.43,
     ucf101-coop: 66.75, dtd-coop: 46.51}}
  - {name: End, method: upl, settings: {train.position: end}, paper: {caltech101-coop: 89.94,
     ucf101-coop: 67.17, dtd-coop: 46.57}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.position: "The paper varies it."
  templates: "The paper's CLIP row fuses CLIP's own templates for each data set. Its 80 for ImageNet stand in
     for them."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The prompts' probabilities are averaged, as in the paper. The authors' code averages their logits."
