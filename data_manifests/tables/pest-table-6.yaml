title: "PEST, Table 6: each ensemble on and off"
sources: [office31-amazon, office31-webcam, office31-dslr, office31-synthetic]
model: ViT-B-16
settings: {encode.precision: fp32, train.views: 2, prompts.count: 8}
seeds: 1
rows:
  - {name: CLIP, method: zero-shot, paper: {office31: 72.7}}
  - {name: ST, method: st, paper: {office31: 76.6}}
  - {name: Vision, method: pest, settings: {train.language_ensemble: false, train.temporal_ensemble: false},
     paper: {office31: 77.5}}
  - {name: Language, method: pest, settings: {train.vision_ensemble: false, train.temporal_ensemble: false,
     train.head: templates, train.filter_descriptions: false}, paper: {office31: 78.2}}
  - {name: Vision + language, method: pest, settings: {train.temporal_ensemble: false, train.head: templates,
     train.filter_descriptions: false}, paper: {office31: 78.7}}
  - {name: PEST, method: pest, settings: {train.head: templates, train.filter_descriptions: false},
     paper: {office31: 80.1}}
  - {name: "PEST, default head", method: pest, paper: {office31: 80.1}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.head: "Eq. 7 and 8 take the class name's feature as the head."
  train.filter_descriptions: "The paper keeps every description."
  train.vision_ensemble: "The paper varies it."
  train.language_ensemble: "The paper varies it."
  train.temporal_ensemble: "The paper varies it."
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
  - "The paper does not define the rows without the temporal ensemble. Ours take the image centroids from the
     present batch's views. ST is PEST with all three ensembles off."
