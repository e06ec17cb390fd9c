# Oxford-IIIT Pet (Parkhi et al.), with its official split.
data: [oxford-iiit-pet, oxford_pets, images/..]
download: https://www.robots.ox.ac.uk/~vgg/data/pets/
layout: "images/ and annotations/"
templates: ["a photo of a {}, a type of pet."]
exclude: [annotations]
splits:
  train: {file: annotations/trainval.txt, separators: _, path: "images/{:-3}.jpg", label: "{:-4}"}
  test: {file: annotations/test.txt, separators: _, path: "images/{:-3}.jpg", label: "{:-4}"}
settings:
  prompts: {domain: photos of cats and dogs}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
