"""What `fit` learns, a module for each stage. `stages.py` has their order."""
