"""Benchmarks, drills, the GPU's checks and a locust file, and the servers and traffic they use."""

import service.runtimes  # noqa: F401  (it turns off ONNX Runtime's telemetry)
