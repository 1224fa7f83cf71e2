"""Benchmarks, the baselines that they compare with, and a locust file."""
