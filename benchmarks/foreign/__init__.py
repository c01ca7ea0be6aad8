"""Other people's `.tflite` files, which don't say how they are to be fed or read."""
