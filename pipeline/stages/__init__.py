"""The stages. They meet only in files, and `python -m pipeline.stages` runs one job."""
