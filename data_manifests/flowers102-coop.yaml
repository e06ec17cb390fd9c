# Flowers102 (Nilsback and Zisserman), with CoOp's split, which UPL uses. The split file gives the class
# names; its `val` list is unused.
data: [flowers-102, oxford_flowers, jpg/..]
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "jpg/ and split_zhou_OxfordFlowers.json"
templates: ["a photo of a {}, a type of flower."]
splits:
  train: {file: split_zhou_OxfordFlowers.json, key: train, path: "jpg/{0}", label: "{2}"}
  test: {file: split_zhou_OxfordFlowers.json, key: test, path: "jpg/{0}", label: "{2}"}
settings:
  prompts: {domain: photos of flowers}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
