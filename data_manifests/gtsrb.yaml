# GTSRB (Stallkamp et al.), with its official split. The download has only numbers; the class names are
# ours.
data: [gtsrb/GTSRB, GTSRB]
download: https://benchmark.ini.rub.de/gtsrb_dataset.html
layout: "Training/ or Final_Training/, Final_Test/, and GT-final_test.csv within it or beside it"
templates: ["a photo of a {} traffic sign."]
splits:
  # PEST adapts on Training (26,640 images). Final_Training (39,209) serves only if that is missing.
  train: Training | Final_Training
  test:
    file: [GT-final_test.csv, ../GT-final_test.csv]
    path: "Final_Test/Images/{Filename}"
    label: "{ClassId|5}"
settings:
  prompts: {domain: photos of German traffic signs}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
classes:
  - {name: "20 km/h speed limit", folder: "00000"}
  - {name: "30 km/h speed limit", folder: "00001"}
  - {name: "50 km/h speed limit", folder: "00002"}
  - {name: "60 km/h speed limit", folder: "00003"}
  - {name: "70 km/h speed limit", folder: "00004"}
  - {name: "80 km/h speed limit", folder: "00005"}
  - {name: end of the 80 km/h speed limit, folder: "00006"}
  - {name: "100 km/h speed limit", folder: "00007"}
  - {name: "120 km/h speed limit", folder: "00008"}
  - {name: no passing, folder: "00009"}
  - {name: no passing for lorries, folder: "00010"}
  - {name: right of way at the next junction, folder: "00011"}
  - {name: priority road, folder: "00012"}
  - {name: yield, folder: "00013"}
  - {name: stop, folder: "00014"}
  - {name: closed to all vehicles, folder: "00015"}
  - {name: closed to lorries, folder: "00016"}
  - {name: no entry, folder: "00017"}
  - {name: general warning, folder: "00018"}
  - {name: left bend, folder: "00019"}
  - {name: right bend, folder: "00020"}
  - {name: double bend, folder: "00021"}
  - {name: uneven road, folder: "00022"}
  - {name: slippery road, folder: "00023"}
  - {name: road narrows from the right, folder: "00024"}
  - {name: roadworks, folder: "00025"}
  - {name: traffic signals, folder: "00026"}
  - {name: pedestrian warning, folder: "00027"}
  - {name: children warning, folder: "00028"}
  - {name: cyclist warning, folder: "00029"}
  - {name: snow and ice warning, folder: "00030"}
  - {name: deer warning, folder: "00031"}
  - {name: end of all limits, folder: "00032"}
  - {name: turn right, folder: "00033"}
  - {name: turn left, folder: "00034"}
  - {name: go straight, folder: "00035"}
  - {name: go straight or right, folder: "00036"}
  - {name: go straight or left, folder: "00037"}
  - {name: pass on the right, folder: "00038"}
  - {name: pass on the left, folder: "00039"}
  - {name: roundabout, folder: "00040"}
  - {name: end of no passing, folder: "00041"}
  - {name: end of no passing for lorries, folder: "00042"}
