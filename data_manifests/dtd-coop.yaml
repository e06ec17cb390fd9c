# DTD (Cimpoi et al.), with CoOp's split, which UPL uses. The split file gives the class names; its `val`
# list is unused.
data: [dtd/dtd, dtd]
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "images/ and split_zhou_DescribableTextures.json"
templates: ["{} texture."]
splits:
  train: {file: split_zhou_DescribableTextures.json, key: train, path: "images/{0}", label: "{2}"}
  test: {file: split_zhou_DescribableTextures.json, key: test, path: "images/{0}", label: "{2}"}
settings:
  prompts: {domain: photos of textures}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
