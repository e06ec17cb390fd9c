# EuroSAT, RGB version (Helber et al.): 64 px satellite tiles. The download has no split, so all of it is
# adapted on and labelled. A copy with train/ and test/ is used as it is split.
data: [eurosat, EuroSAT_RGB, "2750"]
download: https://github.com/phelber/EuroSAT
layout: 10 class folders
templates: ["a centered satellite photo of {}."]
settings:
  prompts: {domain: satellite photos of land}
classes:
  - {name: Annual Crop Land, folder: AnnualCrop}
  - Forest
  - {name: Herbaceous Vegetation Land, folder: HerbaceousVegetation}
  - {name: Highway or Road, folder: Highway}
  - {name: Industrial Buildings, folder: Industrial}
  - {name: Pasture Land, folder: Pasture}
  - {name: Permanent Crop Land, folder: PermanentCrop}
  - {name: Residential Buildings, folder: Residential}
  - River
  - {name: Sea or Lake, folder: SeaLake}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
