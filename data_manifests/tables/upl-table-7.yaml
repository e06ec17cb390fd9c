title: "UPL, Table 7: one prompt against several"
sources: [imagenet, caltech101-coop, ucf101-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 16}
seeds: 1
rows:
  - {name: "CLIP, one prompt", method: zero-shot, paper: {imagenet: 58.21, caltech101-coop: 85.92,
     ucf101-coop: 58.29}}
  - {name: "UPL, one prompt", method: upl, settings: {train.prompts: 1}, paper: {imagenet: 59.30,
     caltech101-coop: 89.12, ucf101-coop: 64.70}}
  - {name: "CLIP, 80 prompts", method: zero-shot, templates: [open_clip], paper: {imagenet: 60.34,
     caltech101-coop: 86.09, ucf101-coop: 62.70}}
  - {name: "UPL, 16 prompts", method: upl, paper: {imagenet: 60.51, caltech101-coop: 89.94,
     ucf101-coop: 67.17}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.prompts: "The paper varies it."
  templates: "The paper varies it."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The prompts' probabilities are averaged, as in the paper. The authors' code averages their logits."
  - "CLIP's 80 ImageNet templates serve all three sets, where the paper has 34 for Caltech101 and 48 for
     UCF101."
