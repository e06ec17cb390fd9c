# SUN397 (Xiao et al.), with CoOp's split, which UPL uses. The split file gives the class names; its `val`
# list is unused.
data: [sun397/SUN397, SUN397]
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "a/ to y/ and split_zhou_SUN397.json, within it or beside it"
splits:
  train: {file: [split_zhou_SUN397.json, ../split_zhou_SUN397.json], key: train, path: "{0}", label: "{2}"}
  test: {file: [split_zhou_SUN397.json, ../split_zhou_SUN397.json], key: test, path: "{0}", label: "{2}"}
settings:
  prompts: {domain: photos of places}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
