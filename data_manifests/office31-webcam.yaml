# Office-31 (Saenko et al.), the webcam domain: adapted on and scored as a whole.
data: [webcam, office31/webcam, Modern-Office-31/webcam]
download: https://faculty.cc.gatech.edu/~judy/domainadapt/
layout: "31 class folders, at its top or in images/"
group: office31
settings:
  prompts: {domain: photos of office equipment and supplies}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
