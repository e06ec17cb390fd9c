# SUN397 (Xiao et al.), with the first official partition. PEST trains on a larger random split, which it
# does not publish.
data: [sun397/SUN397, SUN397]
download: https://vision.princeton.edu/projects/2010/SUN/
layout: "a/ to y/, with Training_01.txt and Testing_01.txt from Partitions.zip within it or beside it"
splits:
  train:
    file: [Training_01.txt, ../Training_01.txt, ../Partitions/Training_01.txt]
    separators: /
    label: "/{:-1}"
  test:
    file: [Testing_01.txt, ../Testing_01.txt, ../Partitions/Testing_01.txt]
    separators: /
    label: "/{:-1}"
settings:
  prompts: {domain: photos of places}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
