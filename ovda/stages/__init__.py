"""One module for each stage: its config, inputs, outputs, version and run function."""
