"""Pruning, weight clustering and quantization-aware training. All but `sparse` run in the conversion child only."""
