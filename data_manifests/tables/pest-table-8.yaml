title: "PEST, Table 8: other ways to fuse the prompts"
sources: [office31-amazon, office31-webcam, office31-dslr, office31-synthetic]
model: ViT-B-16
settings: {encode.precision: fp32, train.views: 2, prompts.count: 8}
seeds: 1
rows:
  - {name: ST + uniform averaging, method: st, settings: {prompts.source: llm, prompts.fusion: uniform,
     train.head: templates}, paper: {office31: 77.2}}
  - {name: ST + weighted averaging, method: st, settings: {prompts.source: llm, prompts.fusion: weighted,
     train.head: templates}, paper: {office31: 77.4}}
  - {name: ST + majority voting, method: st, settings: {prompts.source: llm, prompts.fusion: vote,
     train.head: templates}, paper: {office31: 77.1}}
  - {name: PEST, method: pest, settings: {train.head: templates, train.filter_descriptions: false},
     paper: {office31: 80.1}}
  - {name: "PEST, default head", method: pest, paper: {office31: 80.1}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.head: "Eq. 7 and 8 take the class name's feature as the head."
  train.filter_descriptions: "The paper keeps every description."
  prompts.source: "The ST rows fuse the same descriptions as PEST."
  prompts.fusion: "The paper varies it."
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
  - "Weighted averaging weights each prompt by its confidence; the paper gives no weights."
