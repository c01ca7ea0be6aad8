"""Tables: one flat, standardised vector a row."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from catalogue.kinds import Kind
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.samples import Samples

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Tables(Kind):
    name = "tables"
    usual = ("logistic", "mlp", "embedded_mlp")

    def tree_features(self, samples: Samples) -> np.ndarray:
        return samples.values

    def for_bundle(self, encoder: Encoder) -> tuple[Encoder, list[str]]:
        from catalogue.kinds.tables.personal import withhold

        return withhold(encoder)

    def preview(self, axes: Axes, sample: Samples) -> None:
        values = sample.values[0][:64]
        axes.bar(range(len(values)), values)


KIND = Tables()
