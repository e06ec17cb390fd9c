# Food-101 (Bossard et al.), with its official split.
data: food-101
download: https://data.vision.ee.ethz.ch/cvl/datasets_extra/food-101/
layout: "images/ and meta/"
templates: ["a photo of {}, a type of food."]
splits:
  train: {file: meta/train.json, path: "images/{1}.jpg", label: "{0}"}
  test: {file: meta/test.json, path: "images/{1}.jpg", label: "{0}"}
settings:
  prompts: {domain: photos of dishes}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
