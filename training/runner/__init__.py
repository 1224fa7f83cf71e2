"""What runs a stage: the training loop, devices, saved progress and the energy spent."""
