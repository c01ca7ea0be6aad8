"""What a notebook would do instead. Run as a script, with the settings that `processes.py` finds best for it.

python peers.py FUNCTION ARGUMENTS calls a function with those JSON arguments, and prints its result as JSON.
"""

from __future__ import annotations

import json
import sys
import time
import timeit
from collections.abc import Sequence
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


def compiled(model: Any, xla: bool) -> Any:
    model.compile(
        "adam", "sparse_categorical_crossentropy", metrics=["accuracy"], steps_per_execution=32, jit_compile=xla
    )
    return model


def stock_model(name: str) -> Any:
    import keras

    return keras.Sequential([keras.Input((28, 28, 1)), *stock_layers(name), keras.layers.Dense(10, "softmax")])


def stock_keras(name: str, folder: str, seed: int, xla: bool = False, files: str | None = None) -> dict[str, float]:
    """`model.fit` under the model's usual recipe."""
    import keras

    data, start = shared(folder), time.perf_counter()
    keras.utils.set_random_seed(seed)
    model = compiled(stock_model(name), xla)
    recipe: dict[str, Any] = {"batch_size": 128, "epochs": 15 if name == "convnet" else 10}
    if name in PLATEAU:
        stop = keras.callbacks.EarlyStopping("val_accuracy", patience=5, restore_best_weights=True)
        halve = keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=2, min_lr=1e-6)
        recipe = {"batch_size": 64, "epochs": 20, "callbacks": [stop, halve]}
    ends = _fit(model, data, **recipe)
    figures = {"seconds": time.perf_counter() - start, "epoch_seconds": float(np.median(np.diff(ends)))}
    if files:
        stock_files(model, data, Path(files))
    return figures | {"test_accuracy": model.evaluate(data["x_test"], data["y_test"], 500, verbose=0)[1]}


def stock_epochs(
    model: str, folder: str, batch_size: int, epochs: int, xla: bool = False, steps: int | None = None
) -> dict[str, float]:
    """An epoch of `model.fit` but the first, for a stock model's name or one of our own files; cut to so many steps."""
    import keras

    import catalogue.layers  # noqa: F401

    ours = model.endswith(".keras")
    data = shared(folder, pixels=not ours)
    if steps:
        data = {key: values[: steps * batch_size // (1 if "train" in key else 10)] for key, values in data.items()}
    fresh = keras.models.clone_model(keras.saving.load_model(model)) if ours else stock_model(model)
    return {
        "seconds": float(np.median(np.diff(_fit(compiled(fresh, xla), data, batch_size=batch_size, epochs=epochs))))
    }


def _fit(model: Any, data: Data, callbacks: Sequence[Any] = (), **recipe: Any) -> list[float]:
    """When each epoch ends."""
    import keras

    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    validation = {"validation_data": (data["x_val"], data["y_val"]), "validation_batch_size": 500}
    model.fit(data["x_train"], data["y_train"], verbose=0, callbacks=[*callbacks, clock], **validation, **recipe)
    return ends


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


def sparse_gcn(folder: str, seed: int, epochs: int = 100) -> dict[str, float]:
    """The seconds of an epoch of Kipf and Welling's GCN in plain TensorFlow, at our width and rate of validation.

    The adjacency is normalised once, it and the features are sparse, and five epochs make one compiled call.
    """
    import keras
    import tensorflow as tf

    data = shared(folder)
    keras.utils.set_random_seed(seed)
    count, labels = len(data["features"]), data["labels"]
    adjacency = tf.sparse.reorder(tf.SparseTensor(data["edges"].astype(np.int64), data["weights"], (count, count)))
    features, start = tf.sparse.from_dense(data["features"]), keras.initializers.GlorotUniform()
    kernels = [keras.Variable(start(shape)) for shape in ((features.shape[1], 32), (32, labels.max() + 1))]
    optimizer, times = keras.optimizers.Adam(0.01), tf.sparse.sparse_dense_matmul
    optimizer.build(kernels)

    def logits(dropout: float) -> Any:
        x = features.with_values(tf.nn.dropout(features.values, dropout))
        hidden = tf.nn.relu(times(adjacency, times(x, kernels[0].value)))
        return times(adjacency, tf.nn.dropout(hidden, dropout) @ kernels[1].value)

    @tf.function
    def five_epochs() -> Any:
        for _ in range(5):
            with tf.GradientTape() as tape:
                outputs = tf.gather(logits(0.8), data["train"])
                loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels[data["train"]], outputs))
                loss += 1e-3 * tf.nn.l2_loss(kernels[0].value)
            optimizer.apply(tape.gradient(loss, kernels), kernels)
        return logits(0.0)

    ends = []
    for _ in range(epochs // 5):
        hits = five_epochs().numpy().argmax(1) == labels
        ends.append(time.perf_counter())
    return {"seconds": float(np.median(np.diff(ends))) / 5, "test_accuracy": float(hits[data["test"]].mean())}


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
