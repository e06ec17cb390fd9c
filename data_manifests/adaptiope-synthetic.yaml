# Adaptiope (Ringwald and Stiefelhagen), the synthetic domain: adapted on and scored as a whole.
data: Adaptiope/synthetic
download: https://gitlab.com/tringwald/adaptiope
layout: "123 class folders"
group: adaptiope
settings:
  prompts: {domain: renderings of everyday objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
