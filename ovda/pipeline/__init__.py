"""What a run is to do and what it did. Nothing here imports torch or Prefect."""
