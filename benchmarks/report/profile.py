"""What the report tells of one model: how one of its files does on the test samples."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from catalogue.run import Run
from catalogue.runtime.model import Model, dequantize
from catalogue.runtime.records import Json
from catalogue.runtime.samples import Nodes, Samples
from export import bundle
from export.tflite.anatomy import op_name, parse

MAPPED_SAMPLES = 400


@dataclass
class Profile:
    name: str
    run: Run
    bundle: Path
    precision: str

    def samples(self, indices: np.ndarray) -> Samples:
        """Some test samples. They come from a copy of the run, so that a report need not keep every run's in memory."""
        return replace(self.run).samples("test").take(indices).compact()

    @cached_property
    def labels(self) -> np.ndarray:
        return self.run.labels("test")

    @cached_property
    def predicted(self) -> np.ndarray:
        return bundle.predictions(self.bundle)[f"{self.precision}/test"]

    def by_output(self) -> list[Json]:
        """Test figures for each of the model's outputs, as rows of a CSV file."""
        raise NotImplementedError

    def feature_map(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Some test samples' indices, and their places on a t-SNE map of what the last dense layer sees."""
        from sklearn.manifold import TSNE

        chosen = np.random.default_rng(0).permutation(len(self.labels))[:MAPPED_SAMPLES]
        features = self._features(self.samples(chosen))
        if features is None or len(chosen) < 8 or features.shape[1] < 2 or not features.std(0).any():
            return None
        perplexity = min(30, (len(chosen) - 1) / 3)
        return chosen, TSNE(perplexity=perplexity, max_iter=400, random_state=0, n_jobs=1).fit_transform(features)

    def _features(self, samples: Samples) -> np.ndarray | None:
        from ai_edge_litert.interpreter import OpResolverType

        path = self.bundle / bundle.file_name(self.precision)
        file = parse(path.read_bytes())
        dense = [one for one in file.subgraphs[0].operators if op_name(file, one) == "FULLY_CONNECTED"]
        if not dense:
            return None
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES  # a delegate hides inner tensors
        model = Model(path, experimental_op_resolver_type=plain, experimental_preserve_all_tensors=True)
        tensor = next(one for one in model.interpreter.get_tensor_details() if one["index"] == dense[-1].inputs[0])
        rows = []
        for call in samples.calls():
            model.bind(call)
            model.interpreter.invoke()
            values = dequantize(model.interpreter.get_tensor(tensor["index"]), tensor)
            rows.append(values.reshape(len(values) if isinstance(samples, Nodes) else 1, -1))
        return samples.pick(np.concatenate(rows))
