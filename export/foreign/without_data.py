"""What can be said of a model that comes without data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from catalogue import objectives
from catalogue.data.dataset import Dataset
from catalogue.data.options import DataOptions
from catalogue.kinds import Kind, images
from catalogue.kinds.images.forms import image_shape
from catalogue.run import TENSORS
from catalogue.runtime.adapter import Adapter, Feed
from catalogue.runtime.decoders.outputs import OutputDecoder
from catalogue.runtime.encoders import Encoder
from catalogue.runtime.encoders.images import ImageEncoder
from catalogue.runtime.encoders.tensors import TensorEncoder
from catalogue.runtime.errors import InputError
from catalogue.runtime.pictures import SMOOTH
from catalogue.runtime.samples import Rows, unlabelled
from export.foreign.feeds import arrangements, given_scale
from export.foreign.label_files import output_hints
from export.foreign.model import ForeignModel
from export.foreign.options import ModelOptions

EXAMPLES = 16


def made_up_data(model: ForeignModel, data: DataOptions, options: ModelOptions) -> tuple[Dataset, Adapter, list[str]]:
    """Noise without labels, with the encoder and decoder that the options give; its adapter; and notes."""
    kind, encoder, feed, said = _input(model, data.image_size, options)
    samples = Rows(x=encoder.examples(EXAMPLES)[1], labels=unlabelled(EXAMPLES))
    adapter = Adapter(feed, input=model.data_input, output=model.output_for(len(options.names) or None))
    (outputs,) = model.predict(samples, adapter)
    hints = output_hints(model.path, model.name, options)
    reading = objectives.OBJECTIVES[data.task or objectives.DEFAULT].assume(outputs, hints)
    if reading is None:
        if options.outputs or hints.binding or hints.mean or hints.std:
            raise InputError("Without --data, outputs can only be named as classes: by --classes, with any --outputs.")
        note = f"{model.name}'s outputs are handed on as they are. For labels, add --data or --classes."
        reading = objectives.Interpretation(OutputDecoder(), adapter.readout, [note])
    parts = dict.fromkeys(("train", "val", "test"), np.arange(EXAMPLES))
    dataset = Dataset(kind, samples, parts, encoder, reading.decoder, name="made-up input")
    return dataset, replace(adapter, readout=reading.readout), [said, *reading.notes, *model.notes]


def _input(model: ForeignModel, side: int | None, options: ModelOptions) -> tuple[Kind, Encoder, Feed, str]:
    tensor = model.interface.inputs[model.data_input]
    picture = image_shape(tensor.sample, [side or 0, side or 0, 3]) if len(tensor.sample) == 3 else None
    if None in tensor.sample and not picture:
        raise InputError(f"{model.path} takes any size, but a file has one. Add --data, or for images --image-size.")
    filled = [size for size in tensor.sample if size] if None not in tensor.sample else picture or []
    if not options.scales:
        if options.layout or options.channel_order or options.resize:
            raise InputError("Without --data, --layout, --channel-order and --resize go with --input-range.")
        quantized = (tensor.dtype, tensor.scale, tensor.zero_point) if tensor.scale else ()
        note = f"{model.name} gets its own input, an array of shape {filled}. For raw files, add --data."
        return TENSORS, TensorEncoder(filled, *quantized), Feed.identity(filled[-1]), note
    if options.input_range and not picture:
        raise InputError(f"{model.path} takes no image, so --input-range needs --data.")
    kind, shape = (images.KIND, picture) if picture else (TENSORS, filled)
    for scale, feed in given_scale(Feed.identity(shape[-1]), options, kind.pixels, np.zeros(0)):
        for layout, arranged in arrangements(feed, tuple(shape), tensor.sample, kind.pixels, options):
            encoder = ImageEncoder(shape, resize=options.resize or SMOOTH) if picture else TensorEncoder(shape)
            return kind, encoder, arranged, f"{model.name} gets {scale}{layout}: as stated."
    raise InputError(f"The options don't fit the input of {model.path}, whose shape is {list(tensor.sample)}.")
