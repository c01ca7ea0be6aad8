"""The fast kernels of int8 layers: when each suits, how its constants are laid out, and the memory that it needs."""
