title: "PEST, Table 3: VisDA"
sources: [visda-synthetic, visda-real]
model: ViT-B-16
settings: {encode.precision: fp32, train.views: 2, prompts.count: 8}
seeds: 1
per_class: true
rows:
  - {name: CLIP, method: zero-shot, paper: {visda-synthetic: 87.8, visda-real: 86.8}}
  - {name: ST, method: st, paper: {visda-synthetic: 89.2, visda-real: 87.3}}
  - {name: CBST, method: cbst, paper: {visda-synthetic: 91.5, visda-real: 87.5}}
  - {name: CRST, method: crst, paper: {visda-synthetic: 91.9, visda-real: 87.6}}
  - {name: SHOT, method: shot, paper: {visda-synthetic: 92.2, visda-real: 88.1}}
  - {name: MUST, method: must, paper: {visda-synthetic: 92.9, visda-real: 88.5}}
  - {name: PEST, method: pest, settings: {train.head: templates, train.filter_descriptions: false},
     paper: {visda-synthetic: 94.6, visda-real: 90.0}}
  - {name: "PEST, default head", method: pest, paper: {visda-synthetic: 94.6, visda-real: 90.0}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.head: "Eq. 7 and 8 take the class name's feature as the head."
  train.filter_descriptions: "The paper keeps every description."
departures:
  - "The paper gives neither the number of epochs, views and descriptions, nor the sentence around a class
     name; docs/self-training.md has our choices."
  - "The descriptions come from a small local language model, which is told the manifest's domain. Each
     follows a template sentence, and the template is among the prompts."
  - "The row with the default head is not the paper's form: it trains and labels with the text centroids, and
     drops descriptions that fit no image."
  - "The paper does not describe its baselines' training. Ours share PEST's optimiser and augmentation, and ST
     has its momentum encoder."
  - "Each domain is adapted on and scored whole."
