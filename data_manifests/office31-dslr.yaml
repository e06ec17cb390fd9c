# Office-31 (Saenko et al.), the dslr domain: adapted on and scored as a whole.
data: [dslr, office31/dslr, Modern-Office-31/dslr]
download: https://faculty.cc.gatech.edu/~judy/domainadapt/
layout: "31 class folders, at its top or in images/"
group: office31
settings:
  prompts: {domain: photos of office equipment and supplies}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
