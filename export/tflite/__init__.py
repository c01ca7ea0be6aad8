"""Converting a Keras model to `.tflite`, and reading and slimming such files."""
