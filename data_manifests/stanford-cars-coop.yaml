# Stanford Cars (Krause et al.), with CoOp's split, which UPL uses. The split file gives the class names;
# its `val` list is unused.
data: stanford_cars
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "cars_train/, cars_test/ and split_zhou_StanfordCars.json"
splits:
  train: {file: split_zhou_StanfordCars.json, key: train, path: "{0}", label: "{2}"}
  test: {file: split_zhou_StanfordCars.json, key: test, path: "{0}", label: "{2}"}
settings:
  prompts: {domain: photos of cars}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
