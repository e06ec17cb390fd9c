title: "PEST, Table 9: with and without hand-made templates"
sources: [sun397, food101, gtsrb, dtd, ucf101]
model: ViT-B-16
settings: {encode.precision: fp32, train.views: 2, prompts.count: 8}
seeds: 1
rows:
  - {name: CLIP, method: zero-shot, templates: ["a photo of a {}."], paper: {mean: 57.5}}
  - {name: CLIP with templates, method: zero-shot, templates: [open_clip], paper: {mean: 62.0}}
  - {name: MUST, method: must, templates: ["a photo of a {}."], paper: {mean: 63.3}}
  - {name: MUST with templates, method: must, templates: [open_clip], paper: {mean: 65.8}}
  - {name: PEST, method: pest, templates: ["a photo of a {}."], settings: {train.head: templates,
     train.filter_descriptions: false}, paper: {mean: 67.7}}
  - {name: "PEST, default head", method: pest, templates: ["a photo of a {}."], paper: {mean: 67.7}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.head: "Eq. 7 and 8 take the class name's feature as the head."
  train.filter_descriptions: "The paper keeps every description."
  templates: "The paper varies it."
departures:
  - "The paper gives neither the number of epochs, views and descriptions, nor the sentence around a class
     name; docs/self-training.md has our choices."
  - "The descriptions come from a small local language model, which is told the manifest's domain. Each
     follows a template sentence, and the template is among the prompts."
  - "The row with the default head is not the paper's form: it trains and labels with the text centroids, and
     drops descriptions that fit no image."
  - "MUST shares PEST's optimiser and augmentation."
  - "The paper names no test splits. We take the official ones, and so adapt on 19,850 SUN397 images, not
     76,129."
  - "CLIP's 80 ImageNet templates stand in for each set's own."
