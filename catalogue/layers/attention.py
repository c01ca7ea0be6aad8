"""The transformer's layers, from ops that have int8 kernels."""

from __future__ import annotations

from typing import Any

from catalogue.backend import keras

ops = keras.ops
serializable = keras.saving.register_keras_serializable("catalogue")


@serializable
class Positions(keras.Layer):
    """Adds a learned vector to each position of [samples, tokens, units]."""

    def build(self, shape: Any) -> None:
        self.table = self.add_weight(shape[1:], keras.initializers.RandomNormal(stddev=0.1), name="table")

    def call(self, x: Any) -> Any:
        return x + self.table


@serializable
class SelfAttention(keras.Layer):
    """`softmax(Q Kᵀ / √d) V` for each head, over [samples, tokens, units]."""

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def build(self, shape: Any) -> None:
        units = shape[-1]
        if self.heads < 1 or units % self.heads:
            raise ValueError(f"heads must divide the {units} units")
        names = ("query", "key", "value", "merge")
        self.kernels = [self.add_weight((units, units), "glorot_uniform", name=name) for name in names]

    def call(self, x: Any) -> Any:
        _, tokens, units = x.shape
        size = units // self.heads
        query, key, value = (ops.reshape(ops.matmul(x, k), (-1, tokens, self.heads, size)) for k in self.kernels[:3])
        scores = ops.matmul(ops.transpose(query * size**-0.5, (0, 2, 1, 3)), ops.transpose(key, (0, 2, 3, 1)))
        mixed = ops.matmul(ops.softmax(scores), ops.transpose(value, (0, 2, 1, 3)))
        return ops.matmul(ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, tokens, units)), self.kernels[3])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads}
