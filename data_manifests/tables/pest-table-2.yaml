title: "PEST, Table 2: Office, Office-Home and Adaptiope"
sources: [office31-amazon, office31-webcam, office31-dslr, office31-synthetic, office-home-art,
     office-home-clipart, office-home-product, office-home-real, adaptiope-product, adaptiope-real,
     adaptiope-synthetic]
settings: {encode.precision: fp32, train.views: 2, prompts.count: 8}
seeds: 1
rows:
  - {name: CLIP ViT-B-16, method: zero-shot, model: ViT-B-16, paper: {office31-amazon: 77.9,
     office31-webcam: 79.4, office31-dslr: 76.9, office31-synthetic: 56.7, office-home-art: 74.4,
     office-home-clipart: 58.5, office-home-product: 79.6, office-home-real: 79.4, adaptiope-product: 82.6,
     adaptiope-real: 78.2, adaptiope-synthetic: 45.9}}
  - {name: ST ViT-B-16, method: st, model: ViT-B-16, paper: {office31-amazon: 78.6, office31-webcam: 81.1,
     office31-dslr: 78.3, office31-synthetic: 68.6, office-home-art: 77.8, office-home-clipart: 62.5,
     office-home-product: 81.3, office-home-real: 80.3, adaptiope-product: 86.7, adaptiope-real: 82.0,
     adaptiope-synthetic: 49.5}}
  - {name: CBST ViT-B-16, method: cbst, model: ViT-B-16, paper: {office31-amazon: 79.1, office31-webcam: 80.7,
     office31-dslr: 78.5, office31-synthetic: 68.9, office-home-art: 77.3, office-home-clipart: 62.8,
     office-home-product: 81.7, office-home-real: 80.7, adaptiope-product: 86.9, adaptiope-real: 83.2,
     adaptiope-synthetic: 50.1}}
  - {name: CRST ViT-B-16, method: crst, model: ViT-B-16, paper: {office31-amazon: 78.8, office31-webcam: 81.2,
     office31-dslr: 79.1, office31-synthetic: 69.0, office-home-art: 78.1, office-home-clipart: 63.1,
     office-home-product: 81.4, office-home-real: 81.1, adaptiope-product: 87.1, adaptiope-real: 83.9,
     adaptiope-synthetic: 50.7}}
  - {name: SHOT ViT-B-16, method: shot, model: ViT-B-16, paper: {office31-amazon: 79.2, office31-webcam: 81.1,
     office31-dslr: 81.2, office31-synthetic: 67.1, office-home-art: 77.9, office-home-clipart: 64.3,
     office-home-product: 80.9, office-home-real: 81.5, adaptiope-product: 88.3, adaptiope-real: 84.7,
     adaptiope-synthetic: 51.2}}
  - {name: MUST ViT-B-16, method: must, model: ViT-B-16, paper: {office31-amazon: 79.0, office31-webcam: 81.4,
     office31-dslr: 79.5, office31-synthetic: 69.2, office-home-art: 77.7, office-home-clipart: 63.9,
     office-home-product: 82.1, office-home-real: 81.4, adaptiope-product: 88.8, adaptiope-real: 85.3,
     adaptiope-synthetic: 51.5}}
  - {name: PEST ViT-B-16, method: pest, model: ViT-B-16, settings: {train.head: templates,
     train.filter_descriptions: false}, paper: {office31-amazon: 84.3, office31-webcam: 82.8,
     office31-dslr: 81.3, office31-synthetic: 72.3, office-home-art: 78.9, office-home-clipart: 68.9,
     office-home-product: 85.7, office-home-real: 82.4, adaptiope-product: 91.8, adaptiope-real: 88.1,
     adaptiope-synthetic: 59.8}}
  - {name: "PEST ViT-B-16, default head", method: pest, model: ViT-B-16, paper: {office31-amazon: 84.3,
     office31-webcam: 82.8, office31-dslr: 81.3, office31-synthetic: 72.3, office-home-art: 78.9,
     office-home-clipart: 68.9, office-home-product: 85.7, office-home-real: 82.4, adaptiope-product: 91.8,
     adaptiope-real: 88.1, adaptiope-synthetic: 59.8}}
  - {name: CLIP RN50, method: zero-shot, model: RN50, paper: {office31-amazon: 72.9, office31-webcam: 68.9,
     office31-dslr: 73.1, office31-synthetic: 48.2, office-home-art: 64.6, office-home-clipart: 42.1,
     office-home-product: 71.9, office-home-real: 71.9, adaptiope-product: 74.5, adaptiope-real: 66.2,
     adaptiope-synthetic: 35.8}}
  - {name: ST RN50, method: st, model: RN50, paper: {office31-amazon: 75.2, office31-webcam: 66.8,
     office31-dslr: 71.3, office31-synthetic: 44.1, office-home-art: 66.7, office-home-clipart: 38.6,
     office-home-product: 72.0, office-home-real: 73.8, adaptiope-product: 75.7, adaptiope-real: 70.7,
     adaptiope-synthetic: 26.7}}
  - {name: CBST RN50, method: cbst, model: RN50, paper: {office31-amazon: 75.2, office31-webcam: 67.8,
     office31-dslr: 72.2, office31-synthetic: 51.1, office-home-art: 68.1, office-home-clipart: 41.5,
     office-home-product: 73.6, office-home-real: 74.5, adaptiope-product: 77.2, adaptiope-real: 71.1,
     adaptiope-synthetic: 34.3}}
  - {name: CRST RN50, method: crst, model: RN50, paper: {office31-amazon: 76.4, office31-webcam: 67.4,
     office31-dslr: 74.5, office31-synthetic: 52.3, office-home-art: 68.3, office-home-clipart: 42.3,
     office-home-product: 74.8, office-home-real: 75.3, adaptiope-product: 78.3, adaptiope-real: 71.2,
     adaptiope-synthetic: 36.2}}
  - {name: SHOT RN50, method: shot, model: RN50, paper: {office31-amazon: 77.5, office31-webcam: 70.1,
     office31-dslr: 76.8, office31-synthetic: 54.8, office-home-art: 68.4, office-home-clipart: 44.2,
     office-home-product: 75.7, office-home-real: 75.6, adaptiope-product: 78.5, adaptiope-real: 72.4,
     adaptiope-synthetic: 36.8}}
  - {name: PEST RN50, method: pest, model: RN50, settings: {train.head: templates,
     train.filter_descriptions: false}, paper: {office31-amazon: 79.6, office31-webcam: 75.3,
     office31-dslr: 80.3, office31-synthetic: 55.0, office-home-art: 68.6, office-home-clipart: 47.9,
     office-home-product: 78.2, office-home-real: 77.4, adaptiope-product: 80.7, adaptiope-real: 75.6,
     adaptiope-synthetic: 37.8}}
  - {name: "PEST RN50, default head", method: pest, model: RN50, paper: {office31-amazon: 79.6,
     office31-webcam: 75.3, office31-dslr: 80.3, office31-synthetic: 55.0, office-home-art: 68.6,
     office-home-clipart: 47.9, office-home-product: 78.2, office-home-real: 77.4, adaptiope-product: 80.7,
     adaptiope-real: 75.6, adaptiope-synthetic: 37.8}}
  - {name: CLIP RN101, method: zero-shot, model: RN101, paper: {office31-amazon: 73.2, office31-webcam: 73.8,
     office31-dslr: 75.1, office31-synthetic: 50.2, office-home-art: 69.5, office-home-clipart: 47.8,
     office-home-product: 74.3, office-home-real: 74.2, adaptiope-product: 75.9, adaptiope-real: 69.0,
     adaptiope-synthetic: 35.3}}
  - {name: ST RN101, method: st, model: RN101, paper: {office31-amazon: 74.4, office31-webcam: 74.2,
     office31-dslr: 73.8, office31-synthetic: 54.3, office-home-art: 71.4, office-home-clipart: 43.2,
     office-home-product: 74.9, office-home-real: 75.0, adaptiope-product: 78.4, adaptiope-real: 71.8,
     adaptiope-synthetic: 37.8}}
  - {name: CBST RN101, method: cbst, model: RN101, paper: {office31-amazon: 74.6, office31-webcam: 75.9,
     office31-dslr: 72.9, office31-synthetic: 58.1, office-home-art: 72.3, office-home-clipart: 44.9,
     office-home-product: 77.7, office-home-real: 76.2, adaptiope-product: 79.5, adaptiope-real: 73.3,
     adaptiope-synthetic: 41.5}}
  - {name: CRST RN101, method: crst, model: RN101, paper: {office31-amazon: 75.3, office31-webcam: 76.6,
     office31-dslr: 73.4, office31-synthetic: 58.5, office-home-art: 73.4, office-home-clipart: 45.9,
     office-home-product: 78.4, office-home-real: 76.8, adaptiope-product: 80.1, adaptiope-real: 75.2,
     adaptiope-synthetic: 43.7}}
  - {name: SHOT RN101, method: shot, model: RN101, paper: {office31-amazon: 76.9, office31-webcam: 78.2,
     office31-dslr: 75.1, office31-synthetic: 59.0, office-home-art: 73.5, office-home-clipart: 47.2,
     office-home-product: 79.1, office-home-real: 77.4, adaptiope-product: 81.9, adaptiope-real: 76.3,
     adaptiope-synthetic: 44.1}}
  - {name: PEST RN101, method: pest, model: RN101, settings: {train.head: templates,
     train.filter_descriptions: false}, paper: {office31-amazon: 80.1, office31-webcam: 81.2,
     office31-dslr: 77.5, office31-synthetic: 61.9, office-home-art: 74.6, office-home-clipart: 51.2,
     office-home-product: 82.6, office-home-real: 78.9, adaptiope-product: 85.3, adaptiope-real: 78.8,
     adaptiope-synthetic: 45.7}}
  - {name: "PEST RN101, default head", method: pest, model: RN101, paper: {office31-amazon: 80.1,
     office31-webcam: 81.2, office31-dslr: 77.5, office31-synthetic: 61.9, office-home-art: 74.6,
     office-home-clipart: 51.2, office-home-product: 82.6, office-home-real: 78.9, adaptiope-product: 85.3,
     adaptiope-real: 78.8, adaptiope-synthetic: 45.7}}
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
