"""The functions for notebooks and scripts. `ovda` exposes them at its top level."""
