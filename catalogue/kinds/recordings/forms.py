"""Readings as someone else's model may take them."""

from __future__ import annotations

import numpy as np

from catalogue.data.forms import Form, Shape, unscaled
from catalogue.data.raw import RawData


def forms(raw: RawData, train: np.ndarray, wanted: Shape) -> list[Form]:
    return unscaled(raw, raw.fit(train))
