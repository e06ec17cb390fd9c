# Office-Home (Venkateswara et al.), the Clipart domain: adapted on and scored as a whole.
data: [OfficeHomeDataset_10072016/Clipart, Clipart]
download: https://www.hemanthdv.org/officeHomeDataset.html
layout: "65 class folders"
group: office-home
settings:
  prompts: {domain: clip art of everyday objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
