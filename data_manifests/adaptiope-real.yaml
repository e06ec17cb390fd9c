# Adaptiope (Ringwald and Stiefelhagen), the real domain: adapted on and scored as a whole.
data: Adaptiope/real_life
download: https://gitlab.com/tringwald/adaptiope
layout: "123 class folders"
group: adaptiope
settings:
  prompts: {domain: photos of everyday objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
