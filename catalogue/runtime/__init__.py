"""Reading raw input, and running and timing `.tflite` files.

Bundles and boards get a copy of this folder, so it uses relative imports only, never TensorFlow, and
works on Python 3.9.
"""
