title: "PEST, Table 5: ImageNet, beside 16-shot supervised methods"
sources: [imagenet]
model: ViT-B-16
templates: [open_clip]
settings: {encode.precision: fp32, train.views: 2, prompts.count: 8}
seeds: 1
rows:
  - {name: CLIP, method: zero-shot, paper: {imagenet: 68.3}}
  - {name: CoCoOp, method: cocoop, settings: {labels.k: 16, train.views: 16}, paper: {imagenet: 71.0}}
  - {name: CoOp, method: coop, settings: {labels.k: 16, train.views: 16, train.epochs: 50},
     paper: {imagenet: 71.5}}
  - {name: ST, method: st, settings: {train.epochs: 30, train.batch_size: 1024, train.learning_rate: 8e-5,
     train.layer_decay: 0.65}, paper: {imagenet: 76.5}}
  - {name: MUST, method: must, settings: {train.epochs: 30, train.batch_size: 1024, train.learning_rate: 8e-5,
     train.layer_decay: 0.65, train.mask_ratio: 0.3}, paper: {imagenet: 77.7}}
  - {name: PEST, method: pest, settings: {train.head: templates, train.filter_descriptions: false,
     train.epochs: 30, train.batch_size: 1024, train.learning_rate: 8e-5, train.layer_decay: 0.65},
     paper: {imagenet: 78.7}}
  - {name: "PEST, default head", method: pest, settings: {train.epochs: 30, train.batch_size: 1024,
     train.learning_rate: 8e-5, train.layer_decay: 0.65}, paper: {imagenet: 78.7}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.head: "Eq. 7 and 8 take the class name's feature as the head."
  train.filter_descriptions: "The paper keeps every description."
  templates: "The CLIP row is that of CLIP's 80 templates, so every method starts from them."
  train.epochs: "On ImageNet the paper follows MUST's settings. CoOp trains for 50 epochs there."
  train.batch_size: "On ImageNet the paper follows MUST's settings."
  train.learning_rate: "On ImageNet the paper follows MUST's settings."
  train.layer_decay: "On ImageNet the paper follows MUST's settings."
  train.mask_ratio: "MUST's value for ImageNet."
departures:
  - "The paper gives neither the number of epochs, views and descriptions, nor the sentence around a class
     name; docs/self-training.md has our choices."
  - "The descriptions come from a small local language model, which is told the manifest's domain. Each
     follows a template sentence, and the template is among the prompts."
  - "The row with the default head is not the paper's form: it trains and labels with the text centroids, and
     drops descriptions that fit no image."
  - "The paper does not describe its baselines' training. Ours share PEST's optimiser and augmentation, and ST
     has its momentum encoder."
  - "The momentum encoders keep their default momentum, where MUST's starts at 0.999 on ImageNet."
