"""A fault of early converters, which TFLite Micro overlooks and LiteRT refuses."""

from __future__ import annotations

import struct

SYMPTOM = "quantized_dimension must be in range"
SUBGRAPHS, TENSORS, SHAPE, QUANTIZATION, QUANTIZED_DIMENSION = 2, 0, 0, 4, 6  # fields of the schema's tables


def mended(content: bytes) -> bytes:
    """With the scales of each bias on its only axis, not on that of its kernel. Boards lack a FlatBuffers parser."""
    file = bytearray(content)

    def number(at: int, kind: str = "<i") -> int:
        return struct.unpack_from(kind, file, at)[0]

    def field(table: int, index: int) -> int:
        """Where the field is, or 0."""
        fields = table - number(table)
        offset = number(fields + 4 + 2 * index, "<H") if 4 + 2 * index < number(fields, "<H") else 0
        return offset and table + offset

    def follow(at: int) -> int:
        return at + number(at)

    def items(table: int, index: int) -> range:
        """Where the four-byte items of a vector are."""
        at = field(table, index)
        return range(follow(at) + 4, follow(at) + 4 + 4 * number(follow(at)), 4) if at else range(0)

    for graph in map(follow, items(follow(0), SUBGRAPHS)):
        for tensor in map(follow, items(graph, TENSORS)):
            quantization = len(items(tensor, SHAPE)) == 1 and field(tensor, QUANTIZATION)
            if quantization and (axis := field(follow(quantization), QUANTIZED_DIMENSION)):
                struct.pack_into("<i", file, axis, 0)
    return bytes(file)
