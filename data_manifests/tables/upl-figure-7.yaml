title: "UPL, Figure 7: the size of the prompt ensemble, and each prompt's accuracy by class"
sources: [ucf101-coop]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16}
seeds: 1
per_class: true
rows:
  - {name: UPL, method: upl, sweep: {train.prompts: [1, 2, 4, 8, 16]}}
reasons:
  encode.precision: "Exact features, so that the figures do not depend on the hardware."
  train.prompts: "The paper varies it."
departures:
  - "Each image cycles through 16 cached views, where the paper draws a new one at every step."
  - "The last, smaller batch of an epoch is kept."
  - "The prompts' probabilities are averaged, as in the paper. The authors' code averages their logits."
