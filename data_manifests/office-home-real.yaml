# Office-Home (Venkateswara et al.), the Real World domain: adapted on and scored as a whole.
data: [OfficeHomeDataset_10072016/Real World, Real World, OfficeHomeDataset_10072016/Real_World, Real_World]
download: https://www.hemanthdv.org/officeHomeDataset.html
layout: "65 class folders"
group: office-home
settings:
  prompts: {domain: photos of everyday objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
