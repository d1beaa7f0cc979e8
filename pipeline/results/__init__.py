"""What `pipeline.load` and `pipeline.run` return."""
