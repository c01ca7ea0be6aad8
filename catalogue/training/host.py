"""Training sets seeds and flags that belong to the whole process. A program that calls us gets its own back."""

from __future__ import annotations

import copy
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from catalogue.backend import environment, keras, tf


@contextmanager
def preserved() -> Iterator[None]:
    """Afterwards, every global random generator and TensorFlow's flags are as they were before."""
    keras.version()  # imported here, it is quiet
    # Neither library has a public way to read its seeds, nor TensorFlow one to turn determinism off.
    from keras.src.backend.common import global_state
    from keras.src.random.seed_generator import GLOBAL_SEED_GENERATOR
    from keras.src.utils.rng_utils import GLOBAL_RANDOM_SEED
    from tensorflow.python.eager.context import context
    from tensorflow.python.framework import config

    with environment(), ExitStack() as stack:
        undo = stack.callback
        undo(random.setstate, random.getstate())
        undo(np.random.set_state, np.random.get_state())
        undo(setattr, context(), "_rng", copy.copy(getattr(context(), "_rng", None)))
        undo(tf.random.set_seed, context()._seed)
        for name in (GLOBAL_RANDOM_SEED, GLOBAL_SEED_GENERATOR):
            undo(global_state.set_global_attribute, name, global_state.get_global_attribute(name))
        undo(config.enable_op_determinism if config.is_op_determinism_enabled() else config.disable_op_determinism)
        undo(config.enable_tensor_float_32_execution, config.tensor_float_32_execution_enabled())
        yield
