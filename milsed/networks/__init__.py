"""Networks in Keras, and their ONNX form. Only `runtime` can be imported without Keras."""
