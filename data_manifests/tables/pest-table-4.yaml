title: "PEST, Table 4: five single-domain sets"
sources: [sun397, food101, gtsrb, dtd, ucf101]
templates: ["a photo of a {}."]
settings: {encode.precision: fp32, train.views: 2, prompts.count: 8}
seeds: 1
rows:
  - {name: CLIP ViT-B-16, method: zero-shot, model: ViT-B-16, paper: {sun397: 60.8, food101: 85.6,
     gtsrb: 32.5, dtd: 44.5, ucf101: 64.1}}
  - {name: ST ViT-B-16, method: st, model: ViT-B-16, paper: {sun397: 65.8, food101: 88.2, gtsrb: 32.8,
     dtd: 45.0, ucf101: 67.0}}
  - {name: CBST ViT-B-16, method: cbst, model: ViT-B-16, paper: {sun397: 63.2, food101: 89.5, gtsrb: 37.6,
     dtd: 44.3, ucf101: 68.1}}
  - {name: CRST ViT-B-16, method: crst, model: ViT-B-16, paper: {sun397: 64.7, food101: 89.1, gtsrb: 39.7,
     dtd: 45.3, ucf101: 68.6}}
  - {name: SHOT ViT-B-16, method: shot, model: ViT-B-16, paper: {sun397: 66.1, food101: 89.6, gtsrb: 41.2,
     dtd: 46.3, ucf101: 69.4}}
  - {name: MUST ViT-B-16, method: must, model: ViT-B-16, paper: {sun397: 67.7, food101: 89.4, gtsrb: 42.7,
     dtd: 46.5, ucf101: 70.6}}
  - {name: PEST ViT-B-16, method: pest, model: ViT-B-16, settings: {train.head: templates,
     train.filter_descriptions: false}, paper: {sun397: 71.8, food101: 91.1, gtsrb: 49.3, dtd: 52.7,
     ucf101: 73.9}}
  - {name: "PEST ViT-B-16, default head", method: pest, model: ViT-B-16, paper: {sun397: 71.8, food101: 91.1,
     gtsrb: 49.3, dtd: 52.7, ucf101: 73.9}}
  - {name: CLIP RN50, method: zero-shot, model: RN50, paper: {sun397: 54.0, food101: 73.1, gtsrb: 25.0,
     dtd: 39.8, ucf101: 56.0}}
  - {name: ST RN50, method: st, model: RN50, paper: {sun397: 59.0, food101: 74.4, gtsrb: 20.5, dtd: 35.8,
     ucf101: 56.4}}
  - {name: CBST RN50, method: cbst, model: RN50, paper: {sun397: 63.7, food101: 78.2, gtsrb: 27.4, dtd: 38.7,
     ucf101: 59.5}}
  - {name: CRST RN50, method: crst, model: RN50, paper: {sun397: 64.2, food101: 76.5, gtsrb: 30.1, dtd: 39.4,
     ucf101: 61.3}}
  - {name: SHOT RN50, method: shot, model: RN50, paper: {sun397: 65.1, food101: 77.3, gtsrb: 34.6, dtd: 41.2,
     ucf101: 62.7}}
  - {name: PEST RN50, method: pest, model: RN50, settings: {train.head: templates,
     train.filter_descriptions: false}, paper: {sun397: 65.7, food101: 79.5, gtsrb: 39.6, dtd: 49.4,
     ucf101: 65.6}}
  - {name: "PEST RN50, default head", method: pest, model: RN50, paper: {sun397: 65.7, food101: 79.5,
     gtsrb: 39.6, dtd: 49.4, ucf101: 65.6}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.head: "Eq. 7 and 8 take the class name's feature as the head."
  train.filter_descriptions: "The paper keeps every description."
  templates: "The paper has no tailored templates here (see its Table 9), so the manifests' are replaced."
departures:
  - "The paper gives neither the number of epochs, views and descriptions, nor the sentence around a class
     name; docs/self-training.md has our choices."
  - "The descriptions come from a small local language model, which is told the manifest's domain. Each
     follows a template sentence, and the template is among the prompts."
  - "The row with the default head is not the paper's form: it trains and labels with the text centroids, and
     drops descriptions that fit no image."
  - "The paper does not describe its baselines' training. Ours share PEST's optimiser and augmentation, and ST
     has its momentum encoder."
  - "The paper names no test splits. We take the official ones, and so adapt on 19,850 SUN397 images, not
     76,129."
