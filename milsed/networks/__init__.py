"""Networks in Keras, and their ONNX form."""
