# Office-Home (Venkateswara et al.), the Art domain: adapted on and scored as a whole.
data: [OfficeHomeDataset_10072016/Art, Art]
download: https://www.hemanthdv.org/officeHomeDataset.html
layout: "65 class folders"
group: office-home
settings:
  prompts: {domain: artworks of everyday objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
