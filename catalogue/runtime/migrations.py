"""Records of format 1 -> format 2, for the parts that a bundle holds. Format 1 could only classify."""

from __future__ import annotations

import numpy as np

from .records import Json

FAR = 5.0  # standard deviations; format 1 has no record of the training data's own range


def scores_from_1(record: Json) -> Json:
    """Adds the keys that go for any objective. A comparison's rows had a `val_score` already."""
    parts = [part for part in ("", "val_", "test_") if f"{part}accuracy" in record]
    scores = {f"{part}score": record[f"{part}accuracy"] for part in parts}
    return {"task": "classify", "metric": "accuracy", **scores, **record}


def options_from_1(options: Json) -> Json:
    return {**options, "label": [options["label"]] if options.get("label") else []}


def encoder_from_1(old: Json) -> Json:
    new = dict(old)
    if "mean" in old:
        new["scaling"] = {name: new.pop(name) for name in ("mean", "scale")}
    if old["format"] in ("tables", "recordings", "nodes"):
        new["conventions"] = {"decimal_comma": new.pop("decimal_comma", None), "format_1": True}
    if old["format"] in ("series", "recordings"):
        mean, scale = np.array(old["mean"]), np.array(old["scale"])
        new["usual"] = {
            "level": [(mean - FAR * scale).tolist(), (mean + FAR * scale).tolist()],
            "spread": [[0.0] * len(mean), (FAR * scale).tolist()],
            "flat": [1.0] * len(mean),
            "blank": [len(old["shape"]) == 1] * len(mean),
        }
    if old["format"] == "recordings":
        new["timeline"] = {name: new.pop(name) for name in ("time", "label", "group", "recording", "max_gap")}
    if old["format"] == "graphs":
        new["types"] = [old["types"]]
    if old["format"] == "tables":
        new["columns"] = [_column_from_1(dict(column)) for column in old["columns"]]
    return new


def _column_from_1(column: Json) -> Json:
    column["asinh_scale"] = column.pop("knee", None)
    return {"flag_blanks": "" in column.get("values", ()), **column, "format_1": True}


def bundle_from_1(old: Json) -> Json:
    encoder = old["encoder"]
    timing = {"time": encoder["time"], "window": old["shape"][0]} if "time" in encoder else {}
    return {
        **old,
        "encoder": encoder_from_1(encoder),
        "decoder": {"task": "classify", "names": old["classes"]},
        "keras": scores_from_1(old["keras"]),
        "baseline_score": old["majority_accuracy"],
        "artifacts": [scores_from_1(artifact) for artifact in old["artifacts"]],
        "split": options_from_1({**old.get("split", {}), **timing}),
    }


BUNDLE_MIGRATIONS = [bundle_from_1]
