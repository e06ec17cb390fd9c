"""Speed benchmarks against stock open_clip. Run each as `python -m benchmarks.NAME`."""
