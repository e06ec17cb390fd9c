title: "PEST, Table 7: the centroids' momentum"
sources: [office31-amazon, office31-webcam, office31-dslr, office31-synthetic]
model: ViT-B-16
settings: {encode.precision: fp32, train.views: 2, prompts.count: 8}
seeds: 1
rows:
  - {name: Lambda 0.9, method: pest, settings: {train.centroid_momentum: 0.9, train.head: templates,
     train.filter_descriptions: false}, paper: {office31: 79.6}}
  - {name: Lambda 0.99, method: pest, settings: {train.centroid_momentum: 0.99, train.head: templates,
     train.filter_descriptions: false}, paper: {office31: 80.1}}
  - {name: "Lambda 0.99, default head", method: pest, settings: {train.centroid_momentum: 0.99},
     paper: {office31: 80.1}}
  - {name: Lambda 0.999, method: pest, settings: {train.centroid_momentum: 0.999, train.head: templates,
     train.filter_descriptions: false}, paper: {office31: 80.1}}
  - {name: Lambda 0.9999, method: pest, settings: {train.centroid_momentum: 0.9999, train.head: templates,
     train.filter_descriptions: false}, paper: {office31: 80.0}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.head: "Eq. 7 and 8 take the class name's feature as the head."
  train.filter_descriptions: "The paper keeps every description."
  train.centroid_momentum: "The paper varies it."
departures:
  - "The paper gives neither the number of epochs, views and descriptions, nor the sentence around a class
     name; docs/self-training.md has our choices."
  - "The descriptions come from a small local language model, which is told the manifest's domain. Each
     follows a template sentence, and the template is among the prompts."
  - "The row with the default head is not the paper's form: it trains and labels with the text centroids, and
     drops descriptions that fit no image."
  - "Each domain is adapted on and scored whole."
