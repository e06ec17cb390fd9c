# Office-Home (Venkateswara et al.), the Product domain: adapted on and scored as a whole.
data: [OfficeHomeDataset_10072016/Product, Product]
download: https://www.hemanthdv.org/officeHomeDataset.html
layout: "65 class folders"
group: office-home
settings:
  prompts: {domain: product photos of everyday objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
