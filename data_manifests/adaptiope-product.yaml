# Adaptiope (Ringwald and Stiefelhagen), the product domain: adapted on and scored as a whole.
data: Adaptiope/product_images
download: https://gitlab.com/tringwald/adaptiope
layout: "123 class folders"
group: adaptiope
settings:
  prompts: {domain: product photos of everyday objects}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
