"""GPU parity and the GPU benchmark on random weights, needing only torch, Triton and NumPy."""
