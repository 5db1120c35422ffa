"""A scorer as others get it: its folder, its card, the Hub and ONNX."""
