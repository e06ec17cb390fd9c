# VisDA-2017 (Peng et al.), the synthetic domain, which is the archive train.tar: adapted on and scored as a
# whole.
data: [visda-2017/train, visda/train, train]
download: https://github.com/VisionLearningGroup/taskcv-2017-public
layout: "12 class folders"
group: visda
metric: mean_per_class_accuracy
classes: [aeroplane, bicycle, bus, car, horse, knife, motorcycle, person, plant, skateboard, train, truck]
settings:
  prompts: {domain: renderings of vehicles and other objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
