"""The oldest TensorFlow Lite release that has all the kernels of a file."""

from __future__ import annotations

from ai_edge_litert import schema_py_generated as schema

OLDEST = "2.14"  # the last `tflite-runtime`, which is all that 32-bit Arm has. Older releases are not tested.
# The op versions that each later release added, by TensorFlow Lite's own table in runtime_version.cc.
ADDED = {
    "2.15": {
        "CAST": 6, "CONV_2D": 8, "DILATE": 1, "FULLY_CONNECTED": 11, "GATHER": 7, "LOG": 2,
        "REDUCE_WINDOW": 1, "RSQRT": 3, "TRANSPOSE": 7, "TRANSPOSE_CONV": 5,
    },
    "2.16": {"GATHER_ND": 5},
    "2.17": {"CAST": 7, "DYNAMIC_UPDATE_SLICE": 2, "FULLY_CONNECTED": 12},
    "2.18": {"DEQUANTIZE": 6, "EMBEDDING_LOOKUP": 4, "FULLY_CONNECTED": 13},
    "2.19": {"DYNAMIC_UPDATE_SLICE": 3},
    "2.20": {"DYNAMIC_UPDATE_SLICE": 4, "PAD": 5, "PADV2": 5},
    "2.21": {
        "CAST": 8, "CONCATENATION": 5, "DEQUANTIZE": 7, "DYNAMIC_UPDATE_SLICE": 5, "EMBEDDING_LOOKUP": 5,
        "EQUAL": 5, "FULLY_CONNECTED": 14, "NOT_EQUAL": 4, "QUANTIZE": 4, "SLICE": 7, "SQRT": 2,
    },
    "2.22": {"DEQUANTIZE": 8, "DYNAMIC_UPDATE_SLICE": 6, "TRANSPOSE": 8, "UNPACK": 5},
    "2.23": {
        "ADD": 6, "BROADCAST_TO": 4, "CAST": 9, "CONCATENATION": 6, "COS": 2, "DEQUANTIZE": 9, "FILL": 5,
        "GATHER": 8, "GATHER_ND": 6, "GELU": 3, "MUL": 8, "PACK": 5, "PAD": 6, "PADV2": 6, "REVERSE_V2": 4,
        "SIN": 2, "SLICE": 8, "SOFTMAX": 4, "SPLIT": 5, "SPLIT_V": 3, "TRANSPOSE": 9, "UNPACK": 6,
    },
}  # fmt: skip
STABLEHLO = "2.17"  # the last of these ops came then
# The converter gives a 16-bit op the version of its 8-bit form, though these kernels came later.
INT16_VERSIONS = {"DYNAMIC_UPDATE_SLICE": 4, "EQUAL": 5, "NOT_EQUAL": 4, "RSQRT": 3}


def first_release(op: str, version: int, input_type: int | None) -> str:
    """The first release, from OLDEST on, that runs this op. Releases sort as text."""
    if op.startswith("STABLEHLO"):
        return STABLEHLO
    if input_type == schema.TensorType.INT16:
        version = max(version, INT16_VERSIONS.get(op, 1))
    return max((release for release, ops in ADDED.items() if op in ops and ops[op] <= version), default=OLDEST)
