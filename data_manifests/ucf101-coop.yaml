# UCF101 (Soomro et al.), with CoOp's split, which UPL uses. The split file gives the class names; its `val`
# list is unused.
data: [ucf101/UCF-101-midframes, UCF-101-midframes]
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "101 class folders of frames and split_zhou_UCF101.json, within it or beside it"
templates: ["a photo of a person doing {}."]
splits:
  train: {file: [split_zhou_UCF101.json, ../split_zhou_UCF101.json], key: train, path: "{0}", label: "{2}"}
  test: {file: [split_zhou_UCF101.json, ../split_zhou_UCF101.json], key: test, path: "{0}", label: "{2}"}
settings:
  prompts: {domain: video frames of human actions}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
