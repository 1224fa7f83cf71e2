"""Benchmarks, drills, the GPU's checks and a locust file, and the servers and traffic they use."""
