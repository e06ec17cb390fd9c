# Stanford Cars (Krause et al.), with its official split. Each name starts with its year, as in CoOp.
data: stanford_cars
download: https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md
layout: "cars_train/, cars_test/, devkit/ and cars_test_annos_withlabels.mat"
splits:
  train:
    file: devkit/cars_train_annos.mat
    key: annotations
    path: "cars_train/{fname}"
    label: "{class}"
    names: {file: devkit/cars_meta.mat, key: class_names, name: "{-1} {:-1}"}
  test:
    file: cars_test_annos_withlabels.mat
    key: annotations
    path: "cars_test/{fname}"
    label: "{class}"
    names: {file: devkit/cars_meta.mat, key: class_names, name: "{-1} {:-1}"}
settings:
  prompts: {domain: photos of cars}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
