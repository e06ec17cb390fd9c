title: Every frozen-encoder method, and UPL's studies, on EuroSAT with RN50
sources: [eurosat]
model: RN50
settings: {encode.precision: fp32, train.views: 16, labels.k: 16}
seeds: 3
pseudo_labels: true
rows:
  - {name: zero-shot, method: zero-shot, paper: {eurosat: 37.52}}
  - {name: UPL, method: upl, paper: {eurosat: 54.83}}
  - {name: UPL*, method: upl, teachers: [RN50, ViT-B-32, ViT-B-16], paper: {eurosat: 71.04}}
  - {name: UPL on consensus labels, method: upl, settings: {labels.source: consensus}}
  - {name: UPL with CoCoOp, method: upl-cocoop}
  - {name: UPL with CLIP-Adapter, method: upl-clip-adapter}
  - {name: UPL with Tip-Adapter-F, method: upl-tip-adapter-f}
  - {name: CoOp, method: coop}
  - {name: CoCoOp, method: cocoop}
  - {name: CLIP-Adapter, method: clip-adapter, paper: {eurosat: 84.43}}
  - {name: Tip-Adapter, method: tip-adapter, paper: {eurosat: 70.54}}
  - {name: Tip-Adapter-F, method: tip-adapter-f, paper: {eurosat: 84.54}}
  - {name: UPL, method: upl, sweep: {train.prompts: [1, 4]}}
  - {name: "UPL, 1 prompt,", method: upl, settings: {train.prompts: 1}, sweep: {labels.k: [2, 4, 8]}}
  - {name: "UPL, 1 prompt,", method: upl, settings: {train.prompts: 1}, sweep: {train.length: [4, 8]}}
  - {name: "UPL, 1 prompt,", method: upl, settings: {train.prompts: 1}, sweep: {train.position: [front, middle]}}
  - {name: "UPL, 1 prompt,", method: upl, settings: {train.prompts: 1, labels.source: threshold},
     sweep: {labels.threshold: [0.7, 0.5]}}
reasons:
  encode.precision: Exact features, so that the figures do not depend on the hardware.
  teachers: UPL* has three teachers here, where the paper has eight.
  labels.source: Consensus labels and thresholds are compared with the default, top-K.
  labels.threshold: The paper varies it.
  labels.k: The paper varies it.
  train.prompts: The paper varies it, and its other ablations use one prompt.
  train.length: The paper varies it.
  train.position: The paper varies it.
departures:
  - Unless a row says otherwise, UPL has 16 prompts of 16 vectors, the name at the end, and 16 labels a class.
  - The supervised methods have 16 true labels a class.
  - The published figures for zero-shot with one template and for the three adapters are those that
     Tip-Adapter's authors publish with their code. The UPL paper's 38.2 for zero-shot is with several templates.
  - Each image cycles through 16 cached views, where the paper draws a new one at every step.
  - The prompts' probabilities are averaged, as in the paper. The authors' code averages their logits.
