# Office-31 (Saenko et al.), the amazon domain: adapted on and scored as a whole.
# The 31 class folders, in amazon/ or amazon/images/, give the names.
data: amazon
download: https://faculty.cc.gatech.edu/~judy/domainadapt/
templates: ["a photo of a {}."]
settings:
  prompts: {domain: photos of office equipment and supplies}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
