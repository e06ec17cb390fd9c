# UCF101 (Soomro et al.), with its first official split. ovda reads no video: these are CoOp's middle
# frames.
data: [ucf101/UCF-101-midframes, UCF-101-midframes]
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "101 class folders of frames, with the official ucfTrainTestlist/ beside it"
templates: ["a photo of a person doing {}."]
splits:
  train: {file: ../ucfTrainTestlist/trainlist01.txt, separators: /., path: "**/{1}.jpg", label: "{0}"}
  test: {file: ../ucfTrainTestlist/testlist01.txt, separators: /., path: "**/{1}.jpg", label: "{0}"}
settings:
  prompts: {domain: video frames of human actions}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
