"""What `fit` learns, a module for each stage. `training/pipeline.py` has their order."""
