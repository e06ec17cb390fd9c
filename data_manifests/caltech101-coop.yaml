# Caltech101 (Fei-Fei et al.), with CoOp's split, which UPL uses. The split file gives the class names; its
# `val` list is unused.
data: [caltech-101/101_ObjectCategories, caltech101/101_ObjectCategories, 101_ObjectCategories]
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "102 class folders and split_zhou_Caltech101.json, within it or beside it"
splits:
  train: {file: [split_zhou_Caltech101.json, ../split_zhou_Caltech101.json], key: train, path: "{0}", label: "{2}"}
  test: {file: [split_zhou_Caltech101.json, ../split_zhou_Caltech101.json], key: test, path: "{0}", label: "{2}"}
settings:
  prompts: {domain: photos of animals and objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
