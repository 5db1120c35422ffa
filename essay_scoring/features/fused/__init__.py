"""A frozen encoder as one ONNX Runtime graph, with the pooling inside. `runner.fused_encoder` is the way in."""
