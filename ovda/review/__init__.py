"""The local web app that takes answers, refits the labels after each, and runs the pipeline at the end."""
