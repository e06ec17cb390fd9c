"""The data sets that `ovda adapt NAME` knows by name."""
