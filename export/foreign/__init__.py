"""Models that were trained elsewhere: `.keras` and `.tflite` files, which don't say how they are fed or read."""
