# FGVC-Aircraft (Maji et al.), by variant, with its official train and test lists, as in UPL.
data: [fgvc-aircraft-2013b/data, fgvc_aircraft]
download: https://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft/
layout: "images/, images_variant_train.txt and images_variant_test.txt"
templates: ["a photo of a {}, a type of aircraft."]
splits:
  train: {file: images_variant_train.txt, path: "images/{0}.jpg", label: "{1:}"}
  test: {file: images_variant_test.txt, path: "images/{0}.jpg", label: "{1:}"}
settings:
  prompts: {domain: photos of aircraft}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
