# Food-101 (Bossard et al.), with CoOp's split, which UPL uses. The split file gives the class names; its
# `val` list is unused.
data: food-101
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "images/ and split_zhou_Food101.json"
templates: ["a photo of {}, a type of food."]
splits:
  train: {file: split_zhou_Food101.json, key: train, path: "images/{0}", label: "{2}"}
  test: {file: split_zhou_Food101.json, key: test, path: "images/{0}", label: "{2}"}
settings:
  prompts: {domain: photos of dishes}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
