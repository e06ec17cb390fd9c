title: "PEST, Figure 3: the pseudo-labels' accuracy over training"
sources: [office31-amazon, office31-webcam, office31-dslr, office31-synthetic]
model: ViT-B-16
settings: {encode.precision: fp32, train.views: 2, train.epochs: 10, prompts.count: 8}
seeds: 1
rows:
  - {name: ST, method: st}
  - {name: MUST, method: must}
  - {name: PEST, method: pest, settings: {train.head: templates, train.filter_descriptions: false}}
  - {name: "PEST, default head", method: pest}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.head: "Eq. 7 and 8 take the class name's feature as the head."
  train.filter_descriptions: "The paper keeps every description."
  train.epochs: "Ten epochs give a curve. The paper gives no number."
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
  - "The data sets are our choice. The curves are in plot.png and curves.parquet."
