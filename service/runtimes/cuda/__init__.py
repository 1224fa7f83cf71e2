"""The networks and the catalogue on an NVIDIA GPU, through Triton or ONNX Runtime."""
