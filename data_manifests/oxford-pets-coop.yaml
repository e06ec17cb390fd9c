# Oxford-IIIT Pet (Parkhi et al.), with CoOp's split, which UPL uses. The split file gives the class names;
# its `val` list is unused.
data: [oxford-iiit-pet, oxford_pets, images/..]
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "images/ and split_zhou_OxfordPets.json"
templates: ["a photo of a {}, a type of pet."]
splits:
  train: {file: split_zhou_OxfordPets.json, key: train, path: "images/{0}", label: "{2}"}
  test: {file: split_zhou_OxfordPets.json, key: test, path: "images/{0}", label: "{2}"}
settings:
  prompts: {domain: photos of cats and dogs}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
