title: "UPL, Table 5: other learners on the same pseudo-labels"
sources: [caltech101-coop, ucf101-coop, dtd-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16, train.prompts: 16}
seeds: 1
rows:
  - {name: CLIP, method: zero-shot, templates: [open_clip], paper: {caltech101-coop: 86.09,
     ucf101-coop: 62.70, dtd-coop: 41.61}}
  - {name: UPL with CoOp, method: upl, paper: {caltech101-coop: 89.94, ucf101-coop: 67.17, dtd-coop: 46.57}}
  - {name: UPL with CoCoOp, method: upl-cocoop, paper: {caltech101-coop: 90.47, ucf101-coop: 66.80,
     dtd-coop: 46.63}}
  - {name: UPL with CLIP-Adapter, method: upl-clip-adapter, paper: {caltech101-coop: 87.71,
     ucf101-coop: 63.18, dtd-coop: 44.80}}
  - {name: UPL with Tip-Adapter-F, method: upl-tip-adapter-f, paper: {caltech101-coop: 89.78,
     ucf101-coop: 64.26, dtd-coop: 46.75}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  templates: "The paper's CLIP row fuses CLIP's own templates for each data set. Its 80 for ImageNet stand in
     for them."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The prompts' probabilities are averaged, as in the paper. The authors' code averages their logits."
  - "The paper gives no settings for the other learners. Ours are their authors', with Tip-Adapter's alpha and
     beta fixed and the last epoch kept."
