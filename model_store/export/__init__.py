"""The networks as ONNX graphs, written directly with ONNX Runtime's fused operators."""
