# Modern Office-31 (Ringwald and Stiefelhagen), the synthetic domain: adapted on and scored as a whole.
data: [Modern-Office-31/synthetic, office31/synthetic, ../Modern-Office-31/synthetic]
download: https://gitlab.com/tringwald/adaptiope
layout: "31 class folders"
group: office31
settings:
  prompts: {domain: renderings of office equipment and supplies}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
