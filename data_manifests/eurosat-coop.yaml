# EuroSAT (Helber et al.), with CoOp's split, which UPL uses. The split file gives the class names; its
# `val` list is unused.
data: [eurosat/2750, "2750", EuroSAT_RGB]
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "10 class folders and split_zhou_EuroSAT.json, within it or beside it"
templates: ["a centered satellite photo of {}."]
splits:
  train: {file: [split_zhou_EuroSAT.json, ../split_zhou_EuroSAT.json], key: train, path: "{0}", label: "{2}"}
  test: {file: [split_zhou_EuroSAT.json, ../split_zhou_EuroSAT.json], key: test, path: "{0}", label: "{2}"}
settings:
  prompts: {domain: satellite photos of land}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
