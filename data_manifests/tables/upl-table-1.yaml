title: "UPL, Table 1: eleven data sets"
sources: [imagenet, caltech101-coop, dtd-coop, eurosat-coop, fgvc-aircraft, food101-coop, flowers102-coop,
     oxford-pets-coop, sun397-coop, stanford-cars-coop, ucf101-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16}
seeds: 1
rows:
  - {name: CLIP, method: zero-shot, templates: [open_clip], paper: {imagenet: 60.34, caltech101-coop: 86.09,
     dtd-coop: 41.61, eurosat-coop: 38.23, fgvc-aircraft: 16.92, food101-coop: 77.33, flowers102-coop: 66.06,
     oxford-pets-coop: 85.83, sun397-coop: 60.18, stanford-cars-coop: 55.64, ucf101-coop: 62.70,
     eurosat: 38.23}}
  - {name: "CLIP, one template", method: zero-shot, paper: {imagenet: 58.21, caltech101-coop: 85.92,
     ucf101-coop: 58.29, eurosat-coop: 37.52, eurosat: 37.52}}
  - {name: UPL, method: upl, settings: {train.prompts: 16}, paper: {imagenet: 60.51, caltech101-coop: 89.94,
     dtd-coop: 46.57, eurosat-coop: 54.83, fgvc-aircraft: 17.34, food101-coop: 77.58, flowers102-coop: 68.90,
     oxford-pets-coop: 88.28, sun397-coop: 63.98, stanford-cars-coop: 62.13, ucf101-coop: 67.17,
     eurosat: 54.83}}
  - {name: UPL*, method: upl, teachers: [RN50, RN101, RN50x4, RN50x16, RN50x64, ViT-B-32, ViT-B-16, ViT-L-14],
     settings: {train.prompts: 16}, paper: {imagenet: 61.09, caltech101-coop: 91.40, dtd-coop: 55.08,
     eurosat-coop: 71.04, fgvc-aircraft: 21.75, food101-coop: 77.93, flowers102-coop: 76.65,
     oxford-pets-coop: 89.51, sun397-coop: 66.42, stanford-cars-coop: 70.97, ucf101-coop: 70.18,
     eurosat: 71.04}}
  - {name: CoOp 2-shot, method: coop, settings: {labels.k: 2, train.epochs: 100}, paper: {imagenet: 57.13,
     caltech101-coop: 87.76, dtd-coop: 47.48, eurosat-coop: 59.98, fgvc-aircraft: 20.36, food101-coop: 72.92,
     flowers102-coop: 76.58, oxford-pets-coop: 84.53, sun397-coop: 61.35, stanford-cars-coop: 59.49,
     ucf101-coop: 65.06, eurosat: 59.98}}
  - {name: CoOp 4-shot, method: coop, settings: {labels.k: 4, train.epochs: 100}, paper: {imagenet: 59.72,
     caltech101-coop: 89.67, dtd-coop: 54.19, eurosat-coop: 62.17, fgvc-aircraft: 22.10, food101-coop: 73.74,
     flowers102-coop: 84.59, oxford-pets-coop: 87.11, sun397-coop: 65.08, stanford-cars-coop: 61.92,
     ucf101-coop: 68.26, eurosat: 62.17}}
  - {name: CoOp 8-shot, method: coop, settings: {labels.k: 8, train.epochs: 200}, paper: {imagenet: 61.52,
     caltech101-coop: 90.14, dtd-coop: 58.65, eurosat-coop: 68.73, fgvc-aircraft: 24.99, food101-coop: 76.28,
     flowers102-coop: 88.27, oxford-pets-coop: 87.71, sun397-coop: 67.47, stanford-cars-coop: 65.25,
     ucf101-coop: 71.67, eurosat: 68.73}}
  - {name: Tip-Adapter 2-shot, method: tip-adapter, settings: {labels.k: 2}, paper: {imagenet: 60.96,
     caltech101-coop: 89.25, dtd-coop: 49.76, eurosat-coop: 61.10, fgvc-aircraft: 21.25, food101-coop: 77.58,
     flowers102-coop: 76.82, oxford-pets-coop: 87.38, sun397-coop: 62.82, stanford-cars-coop: 59.86,
     ucf101-coop: 66.59, eurosat: 61.10}}
  - {name: Tip-Adapter 4-shot, method: tip-adapter, settings: {labels.k: 4}, paper: {imagenet: 60.98,
     caltech101-coop: 89.41, dtd-coop: 54.14, eurosat-coop: 65.30, fgvc-aircraft: 21.54, food101-coop: 77.60,
     flowers102-coop: 81.53, oxford-pets-coop: 87.67, sun397-coop: 64.32, stanford-cars-coop: 62.03,
     ucf101-coop: 67.51, eurosat: 65.30}}
  - {name: Tip-Adapter 8-shot, method: tip-adapter, settings: {labels.k: 8}, paper: {imagenet: 61.45,
     caltech101-coop: 89.94, dtd-coop: 57.33, eurosat-coop: 66.89, fgvc-aircraft: 24.48, food101-coop: 77.79,
     flowers102-coop: 85.95, oxford-pets-coop: 87.87, sun397-coop: 65.57, stanford-cars-coop: 63.35,
     ucf101-coop: 69.10, eurosat: 66.89}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  teachers: "UPL* averages the probabilities of the paper's eight CLIP models."
  labels.k: "The supervised rows have 2, 4 and 8 true labels a class."
  train.epochs: "CoOp trains for 100 epochs with 2 or 4 labels a class."
  templates: "The paper's CLIP row fuses CLIP's own templates for each data set. Its 80 for ImageNet stand in
     for them."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The prompts' probabilities are averaged, as in the paper. The authors' code averages their logits."
  - "Supervised rows use our seeded draw of labels. Tip-Adapter's alpha and beta are fixed, and its keys
     average our 16 views. CoOp's authors train for 50 epochs on ImageNet."
  - "The figures with one template are from the paper's Table 7, and EuroSAT's is from the results that
     Tip-Adapter's authors publish with their code."
