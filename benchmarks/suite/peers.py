"""What a notebook would do instead. Run as a script, and free of our imports, so that none of our settings help.

python peers.py FUNCTION ARGUMENTS calls a function with those JSON arguments, and prints its result as JSON.
"""

from __future__ import annotations

import json
import sys
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

Data = dict[str, np.ndarray]
PLATEAU = ("fnn", "cnn_gap", "lstm")


def shared(folder: str, pixels: bool = True) -> Data:
    """The data in `folder`, with pixels from 0 to 1."""
    data = dict(np.load(Path(folder, "data.npz")))
    return data | {key: x / np.float32(255 if pixels else 1) for key, x in data.items() if key.startswith("x_")}


def stock_layers(name: str) -> list[Any]:
    from keras import layers

    def dense(*widths: int) -> list[Any]:
        return [layers.Flatten(), *(layers.Dense(width, "relu") for width in widths)]

    def pooled(padding: str) -> list[Any]:
        pairs = [
            (layers.Conv2D(width, 3, padding=padding, activation="relu"), layers.MaxPool2D()) for width in (32, 64)
        ]
        return [layer for pair in pairs for layer in pair]

    return {
        "mlp": dense(128),
        "mlp_deep": dense(256, 128, 64),
        "fnn": dense(512, 256),
        "cnn": [*pooled("same"), *dense(128), layers.Dropout(0.5)],
        "cnn_gap": [*pooled("same"), layers.GlobalAveragePooling2D()],
        "lstm": [layers.Reshape((28, 28)), layers.LSTM(64)],
        "convnet": [*pooled("valid"), layers.Flatten(), layers.Dropout(0.5)],  # keras.io's MNIST example
    }[name]


def stock_keras(name: str, folder: str, seed: int, files: str | None = None) -> dict[str, float]:
    """`model.fit` under the model's usual recipe."""
    import keras

    data, start = shared(folder), time.perf_counter()
    keras.utils.set_random_seed(seed)
    model = keras.Sequential([keras.Input((28, 28, 1)), *stock_layers(name), keras.layers.Dense(10, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    recipe: dict[str, Any] = {"batch_size": 128, "epochs": 15 if name == "convnet" else 10}
    if name in PLATEAU:
        stop = keras.callbacks.EarlyStopping("val_accuracy", patience=5, restore_best_weights=True)
        halve = keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=2, min_lr=1e-6)
        recipe = {"batch_size": 64, "epochs": 20, "callbacks": [stop, halve]}
    model.fit(data["x_train"], data["y_train"], validation_data=(data["x_val"], data["y_val"]), verbose=0, **recipe)
    seconds = time.perf_counter() - start
    if files:
        stock_files(model, data, Path(files))
    return {"seconds": seconds, "test_accuracy": model.evaluate(data["x_test"], data["y_test"], verbose=0)[1]}


def stock_epochs(model: str, folder: str, batch_size: int, epochs: int) -> dict[str, list[float]]:
    """When each epoch of `model.fit` ends, for one of our own models."""
    import keras

    import catalogue.layers  # noqa: F401 (after Keras, so that TensorFlow starts with its own settings)

    data, loaded, ends = shared(folder, pixels=False), keras.models.clone_model(keras.saving.load_model(model)), []
    start = time.perf_counter()
    loaded.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter() - start))
    loaded.fit(
        data["x_train"], data["y_train"], batch_size, epochs, 0, [clock], validation_data=(data["x_val"], data["y_val"])
    )
    return {"ends": ends}


def stock_files(model: Any, data: Data, folder: Path) -> None:
    import tensorflow as tf

    for precision in ("float32", "dynamic", "int8"):
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        converter.optimizations = [] if precision == "float32" else [tf.lite.Optimize.DEFAULT]
        if precision == "int8":
            converter.representative_dataset = lambda: ([x[None]] for x in data["x_train"][:300])
            converter.inference_input_type = converter.inference_output_type = tf.int8
        (folder / f"convnet-{precision}.tflite").write_bytes(converter.convert())


def train_mnist_fast(folder: str, seed: int) -> dict[str, float]:
    """The quickest published recipe that we know of, in PyTorch with channels last and every core."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    data = shared(folder)
    mean, deviation = data["x_train"].mean(), data["x_train"].std()
    x, x_test = (torch.from_numpy((data[name] - mean) / deviation) for name in ("x_train", "x_test"))
    y = torch.from_numpy(data["y_train"]).long()
    features = [nn.Conv2d(1, 24, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(24, 32, 3), nn.MaxPool2d(2), nn.ReLU()]
    model = nn.Sequential(*features, nn.Flatten(), nn.Linear(800, 256), nn.ReLU(), nn.Linear(256, 10))
    model = model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.7, 0.9), fused=True)
    start, batches = time.perf_counter(), torch.randperm(len(x)).split(256)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, len(batches), cycle_momentum=False)
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[batch].permute(0, 3, 1, 2)), y[batch]).backward()
        optimizer.step()
        schedule.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        hits = model(x_test.permute(0, 3, 1, 2)).argmax(1).numpy() == data["y_test"]
    return {"seconds": seconds, "test_accuracy": float(hits.mean())}


def dense_gcn(folder: str, seed: int) -> dict[str, float]:
    """The seconds of an epoch, with validation, of a GCN whose layers normalise a dense adjacency in every call."""
    import keras
    import tensorflow as tf

    data = shared(folder)

    class DenseGCN(keras.Layer):
        def __init__(self, units: int) -> None:
            super().__init__()
            self.dense = keras.layers.Dense(units)

        def call(self, x: Any, adjacency: Any) -> Any:
            looped = adjacency + tf.eye(len(data["features"]))
            scale = tf.linalg.diag(tf.reduce_sum(looped, 1) ** -0.5)
            return scale @ looped @ scale @ self.dense(x)

    keras.utils.set_random_seed(seed)
    matrix = np.zeros((len(data["features"]),) * 2, np.float32)
    matrix[data["edges"][:, 0], data["edges"][:, 1]] = data["edges"][:, 0] != data["edges"][:, 1]
    hidden, logits, optimizer = DenseGCN(16), DenseGCN(int(data["labels"].max()) + 1), keras.optimizers.Adam(0.01)

    @tf.function
    def epoch(x: Any, adjacency: Any) -> Any:
        with tf.GradientTape() as tape:
            outputs = tf.gather(logits(tf.nn.relu(hidden(x, adjacency)), adjacency), data["train"])
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(data["labels"][data["train"]], outputs)
            )
        weights = hidden.weights + logits.weights
        optimizer.apply(tape.gradient(loss, weights), weights)
        return logits(tf.nn.relu(hidden(x, adjacency)), adjacency)

    inputs, ends = (tf.constant(data["features"]), tf.constant(matrix)), []
    for _ in range(8):
        epoch(*inputs).numpy()
        ends.append(time.perf_counter())
    return {"seconds": float(np.median(np.diff(ends))), "test_accuracy": float("nan")}


def bare_invoke(path: str) -> dict[str, float]:
    """The time of one call in a loop that does nothing else: the median of 15 loops of 30 ms, on one thread."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        values = np.random.default_rng(0).integers(100, size=tensor["shape"])
        interpreter.set_tensor(tensor["index"], values.astype(tensor["dtype"]))
    calls = max(3, round(0.03 / min(timeit.repeat(interpreter.invoke, number=1, repeat=5))))
    return {"microseconds": 1e6 * float(np.median(timeit.repeat(interpreter.invoke, number=calls, repeat=15))) / calls}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
