# DTD (Cimpoi et al.), with its first official split. Both train and val are adapted on, as in PEST.
data: [dtd/dtd, dtd]
download: https://www.robots.ox.ac.uk/~vgg/data/dtd/
layout: "images/ and labels/"
templates: ["{} texture."]
splits:
  train:
    - {file: labels/train1.txt, separators: /, path: "images/{0:}", label: "{0}"}
    - {file: labels/val1.txt, separators: /, path: "images/{0:}", label: "{0}"}
  test: {file: labels/test1.txt, separators: /, path: "images/{0:}", label: "{0}"}
settings:
  prompts: {domain: photos of textures}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
