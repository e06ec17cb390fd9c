# Flowers102 (Nilsback and Zisserman), with its official split. Both train and val are adapted on.
data: [flowers-102, oxford_flowers, jpg/..]
download: https://www.robots.ox.ac.uk/~vgg/data/flowers/102/
layout: "jpg/, imagelabels.mat and setid.mat"
templates: ["a photo of a {}, a type of flower."]
splits:
  train:
    - file: setid.mat
      key: trnid
      path: "jpg/image_{0|5}.jpg"
      label: "{0}"
      names: {file: imagelabels.mat, key: labels}
    - file: setid.mat
      key: valid
      path: "jpg/image_{0|5}.jpg"
      label: "{0}"
      names: {file: imagelabels.mat, key: labels}
  test:
    file: setid.mat
    key: tstid
    path: "jpg/image_{0|5}.jpg"
    label: "{0}"
    names: {file: imagelabels.mat, key: labels}
settings:
  prompts: {domain: photos of flowers}
schedule: {cron: "0 2 * * *", timezone: UTC, paused: true}
classes:
  - {name: pink primrose, folder: "1"}
  - {name: hard-leaved pocket orchid, folder: "2"}
  - {name: canterbury bells, folder: "3"}
  - {name: sweet pea, folder: "4"}
  - {name: english marigold, folder: "5"}
  - {name: tiger lily, folder: "6"}
  - {name: moon orchid, folder: "7"}
  - {name: bird of paradise, folder: "8"}
  - {name: monkshood, folder: "9"}
  - {name: globe thistle, folder: "10"}
  - {name: snapdragon, folder: "11"}
  - {name: colt's foot, folder: "12"}
  - {name: king protea, folder: "13"}
  - {name: spear thistle, folder: "14"}
  - {name: yellow iris, folder: "15"}
  - {name: globe-flower, folder: "16"}
  - {name: purple coneflower, folder: "17"}
  - {name: peruvian lily, folder: "18"}
  - {name: balloon flower, folder: "19"}
  - {name: giant white arum lily, folder: "20"}
  - {name: fire lily, folder: "21"}
  - {name: pincushion flower, folder: "22"}
  - {name: fritillary, folder: "23"}
  - {name: red ginger, folder: "24"}
  - {name: grape hyacinth, folder: "25"}
  - {name: corn poppy, folder: "26"}
  - {name: prince of wales feathers, folder: "27"}
  - {name: stemless gentian, folder: "28"}
  - {name: artichoke, folder: "29"}
  - {name: sweet william, folder: "30"}
  - {name: carnation, folder: "31"}
  - {name: garden phlox, folder: "32"}
  - {name: love in the mist, folder: "33"}
  - {name: mexican aster, folder: "34"}
  - {name: alpine sea holly, folder: "35"}
  - {name: ruby-lipped cattleya, folder: "36"}
  - {name: cape flower, folder: "37"}
  - {name: great masterwort, folder: "38"}
  - {name: siam tulip, folder: "39"}
  - {name: lenten rose, folder: "40"}
  - {name: barbeton daisy, folder: "41"}
  - {name: daffodil, folder: "42"}
  - {name: sword lily, folder: "43"}
  - {name: poinsettia, folder: "44"}
  - {name: bolero deep blue, folder: "45"}
  - {name: wallflower, folder: "46"}
  - {name: marigold, folder: "47"}
  - {name: buttercup, folder: "48"}
  - {name: oxeye daisy, folder: "49"}
  - {name: common dandelion, folder: "50"}
  - {name: petunia, folder: "51"}
  - {name: wild pansy, folder: "52"}
  - {name: primula, folder: "53"}
  - {name: sunflower, folder: "54"}
  - {name: pelargonium, folder: "55"}
  - {name: bishop of llandaff, folder: "56"}
  - {name: gaura, folder: "57"}
  - {name: geranium, folder: "58"}
  - {name: orange dahlia, folder: "59"}
  - {name: pink-yellow dahlia, folder: "60"}
  - {name: cautleya spicata, folder: "61"}
  - {name: japanese anemone, folder: "62"}
  - {name: black-eyed susan, folder: "63"}
  - {name: silverbush, folder: "64"}
  - {name: californian poppy, folder: "65"}
  - {name: osteospermum, folder: "66"}
  - {name: spring crocus, folder: "67"}
  - {name: bearded iris, folder: "68"}
  - {name: windflower, folder: "69"}
  - {name: tree poppy, folder: "70"}
  - {name: gazania, folder: "71"}
  - {name: azalea, folder: "72"}
  - {name: water lily, folder: "73"}
  - {name: rose, folder: "74"}
  - {name: thorn apple, folder: "75"}
  - {name: morning glory, folder: "76"}
  - {name: passion flower, folder: "77"}
  - {name: lotus, folder: "78"}
  - {name: toad lily, folder: "79"}
  - {name: anthurium, folder: "80"}
  - {name: frangipani, folder: "81"}
  - {name: clematis, folder: "82"}
  - {name: hibiscus, folder: "83"}
  - {name: columbine, folder: "84"}
  - {name: desert-rose, folder: "85"}
  - {name: tree mallow, folder: "86"}
  - {name: magnolia, folder: "87"}
  - {name: cyclamen, folder: "88"}
  - {name: watercress, folder: "89"}
  - {name: canna lily, folder: "90"}
  - {name: hippeastrum, folder: "91"}
  - {name: bee balm, folder: "92"}
  - {name: ball moss, folder: "93"}
  - {name: foxglove, folder: "94"}
  - {name: bougainvillea, folder: "95"}
  - {name: camellia, folder: "96"}
  - {name: mallow, folder: "97"}
  - {name: mexican petunia, folder: "98"}
  - {name: bromelia, folder: "99"}
  - {name: blanket flower, folder: "100"}
  - {name: trumpet creeper, folder: "101"}
  - {name: blackberry lily, folder: "102"}
