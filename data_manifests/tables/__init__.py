"""The tables and studies of the two papers, which `ovda compare --table NAME` runs."""
