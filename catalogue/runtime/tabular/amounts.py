"""A column of quantities -> numbers: which mark is the decimal one, and which unit they are in."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .cell_errors import Unclear
from .quantities import CURRENCY, MULTIPLES, UNIT, Quantity, parse

FEW = 10  # a column with no more different values may well hold categories
ENOUGH = 5  # different values that tell their scale
AS_TRAINED = "{!r} is read as a {} mark, which gives values as in training"
SIGNS = {"cr", "dr", "°n", "°s", "°e", "°w"}  # which of a pair is negative is for the user to say


@dataclass
class Trained:
    """What a column was like in training."""

    low: float
    high: float
    unit: str = ""

    def factor(self, values: np.ndarray, factor: float) -> float | None:
        """1 or `factor`, whichever makes the values like those of training; None if that is in doubt."""
        fitting = [one for one in (1, factor) if self.fits(values * one)]
        if len(fitting) == 1:
            return fitting[0]
        if len(np.unique(values)) < ENOUGH or not self.size:
            return None
        return min((1, factor), key=lambda one: abs(np.log(np.percentile(np.abs(values), 90) * one / self.size)))

    def fits(self, values: np.ndarray) -> bool:
        low, high = self.low - abs(self.low) / 4, self.high + abs(self.high) / 4
        return bool(np.mean((low <= values) & (values <= high)) >= 0.9)

    def rules_out(self, values: np.ndarray) -> bool:
        """Whether most values are too far off to be new extremes. Amounts grow more readily than they shrink."""
        smallest = min(abs(self.low), abs(self.high)) * (self.low * self.high > 0)
        sizes = np.abs(values[~np.isnan(values)])
        return bool(np.mean((sizes < smallest / 2) | (sizes > 10 * self.size)) > 0.5)

    @property
    def size(self) -> float:
        return max(abs(self.low), abs(self.high))


@dataclass
class Context:
    """What is known of a column beyond its own cells. The marks are decimal marks."""

    declared_mark: str | None = None
    file_mark: str | None = None
    trained_mark: str | None = None
    separator: str | None = None
    trained: Trained | None = None
    fixed: bool = False  # format 1 goes by the file's mark alone, and knows no units
    durations: bool = False  # whether 1:30 is one, even where it could be a time of day
    notes: list[str] = field(default_factory=list)
    bounds: dict[str, float] = field(default_factory=dict)  # found in the cells: {"below": 2} for <2


def parsed(cells: pd.Series) -> pd.DataFrame:
    """A row of `Quantity` for each cell that holds one."""
    table = pd.DataFrame([parse(cell) for cell in cells.tolist()], cells.index, Quantity._fields)
    return table.astype({"point": float, "comma": float, "bound": bool}).dropna(subset=["point", "comma"], how="all")


def are_measurements(cells: pd.Series, quantities: pd.DataFrame) -> bool:
    """Whether different cells that all hold quantities are amounts, unlike `4G` and `5G`, or `<=50K` and `>50K`."""
    if len(cells) > FEW:
        return bool(quantities["bound"].mean() < 0.5)
    graded = cells.astype(str).str.contains(r"\d(?:[^\W\d]|st|nd|rd|th|-)$")
    return not (quantities["bound"].any() or graded.any())


def marks_shown(quantities: pd.DataFrame) -> set[str]:
    """The decimal marks that some cell proves."""
    return {mark for mark, other in ((".", "comma"), (",", "point")) if quantities[other].isna().any()}


def values(quantities: pd.DataFrame, context: Context) -> tuple[pd.Series, str | None]:
    """The numbers, and the decimal mark if a choice was made."""
    point, comma = quantities["point"], quantities["comma"]
    unclear = (point - comma).abs() > 0
    mark = _decimal_mark(quantities, unclear, context) if unclear.any() else None
    return (comma.fillna(point) if mark == "," else point.fillna(comma)), mark


def _decimal_mark(quantities: pd.DataFrame, unclear: pd.Series, context: Context) -> str:
    """Settles cells such as 1.200, by the strongest evidence that there is."""
    shown, digits = marks_shown(quantities), quantities["digits"].astype(str)
    written = "," if digits[unclear].str.contains(",").any() else "."
    other = "." if written == "," else ","
    usual = written if context.separator == ";" and written == "," else None
    doubt = Unclear(
        unclear,
        "may have a decimal or a thousands mark. Write the column without thousands marks, or train with "
        "{--column number:point} for decimal points or {--column number:comma} for decimal commas.",
    )
    if context.fixed:
        mark = context.file_mark or usual or context.trained_mark or ("," if "," in shown else None)
        if not mark and written == ",":
            raise doubt
        return mark or "."
    if len(shown) == 1:
        return shown.pop()
    if shown and not context.declared_mark:
        raise doubt
    whole = quantities["point"][digits.str.isdigit() & (quantities["point"] > 0)]
    # Whoever writes decimals pads them (950.000, 1.200) or trims them (950, 1.2), but does not do both.
    ungrouped = (whole >= 10_000).any() or digits.str.contains("[' ]").any()  # or grouped with other marks
    grouped = len(whole) > 0 and not ungrouped and (unclear.sum() > 3 * FEW or digits[unclear].str.endswith("0").any())
    known = context.declared_mark or context.file_mark or context.trained_mark
    as_decimals = quantities["point" if written == "." else "comma"][unclear].to_numpy()
    if known and (context.declared_mark or not (grouped and len(whole) >= 3 and known == written)):
        settled = shown or (ungrouped if known == written else len(whole) >= 3)  # by the column's other cells
        return known if settled else _unless_ruled_out(known, written, as_decimals, context)
    if ungrouped:
        return written
    if context.trained and (factor := context.trained.factor(as_decimals, 1000)):
        if factor != 1:
            context.notes.append(AS_TRAINED.format(written, "thousands"))
        return written if factor == 1 else other
    if not known and grouped and len(whole) >= 3:
        return other
    if not known and written == "," and quantities["unit"].isin(["$", "£", "₹"]).any():
        return "."
    if written == "." and context.separator != ";" and not quantities["unit"].str.fullmatch(CURRENCY, False).any():
        usual = "."  # but money seldom has three decimals
    if usual and not grouped:
        return usual
    raise doubt


def _unless_ruled_out(mark: str, written: str, as_decimals: np.ndarray, context: Context) -> str:
    """The expected decimal mark, or the other if only that gives values as in training: files mix their sources."""
    readings = [("decimal", as_decimals), ("thousands", as_decimals * 1000)]
    (role, expected), (other_role, other) = readings if mark == written else readings[::-1]
    if not context.trained or context.trained.fits(expected) or not context.trained.fits(other):
        return mark
    if not context.trained.rules_out(expected):
        context.notes.append(f"{written!r} is read as a {role} mark, which gives values beyond those of training")
        return mark
    context.notes.append(AS_TRAINED.format(written, other_role))
    return "," if mark == "." else "."


def bounds(quantities: pd.DataFrame, numbers: pd.Series) -> dict[str, float]:
    """The limits below and above which the column does not give true values."""
    ends = {
        "below": numbers[quantities["side"] == "below"].max(),
        "above": numbers[quantities["side"] == "above"].min(),
    }
    return {side: float(end) for side, end in ends.items() if np.isfinite(end)}


def unit(quantities: pd.DataFrame, numbers: pd.Series, context: Context) -> str:
    """The column's one unit. A bare number among others counts as in their unit, if it is of their size."""
    units = quantities["unit"]
    named = units != ""
    if not named.any() or (context.fixed and units.isin(["", "$", "€", "£", "%"]).all()):
        return ""
    usual = str(units[named].mode()[0])
    bare = ~named & (numbers != 0)
    signed = units.isin([one for one in units.unique() if one.rpartition(" ")[2] in SIGNS])
    if signed.any() and units[named | bare].nunique() > 1:
        raise Unclear(signed, "has letters for its sign. Write the column as plain numbers, with a minus on one side.")
    mistakable = not UNIT.fullmatch(usual) or (len(usual) == 1 and usual.isalpha())  # for a typo, as in 12o
    unexpected = bare.sum() >= named.sum() or (context.trained and not context.trained.unit and len(units) < ENOUGH)
    if context.fixed or (mistakable and unexpected and not (context.trained and context.trained.unit == usual)):
        raise Unclear(named, "is not a number. {remedy}")
    others = named & (units != usual)
    if bare.any():
        ratio = numbers[bare].abs().median() / (numbers[named].abs().median() or 1)
        fractions = usual == "%" and (numbers[bare].abs() <= 1).all()
        if fractions or not 0.05 < ratio < 20 or (usual in MULTIPLES and not 0.5 < ratio < 2):
            others |= bare
    if others.any():
        remedy = "Give the whole column in one unit or, if it holds codes, train with {--column category}."
        raise Unclear(others, f"is not in {usual}, as other cells are. {remedy}")
    return usual


def as_trained(numbers: pd.Series, found: str, trained: Trained, notes: list[str]) -> pd.Series:
    """The numbers in the unit of training. Only percentages are converted."""
    if found == trained.unit or not numbers.any():
        return numbers
    filled = numbers.notna() & (numbers != 0)
    if found and trained.unit:
        raise Unclear(filled, f"is in {found}, but the model was trained on {trained.unit}. Convert the column.")
    if found == "%" and trained.size <= ENOUGH:
        factor, doubt = 0.01, "is a percentage, but training had bare numbers. Write it as they were written."
    elif trained.unit == "%" and trained.size > 1 and numbers.abs().max() <= max(1, trained.size / 100):
        factor, doubt = 100, "may be a fraction or a percentage. Write it with a % sign, as in training."
    else:
        if found:
            notes.append(f"its values are in {found}, but training had bare numbers. Check that the unit is the same")
        return numbers
    chosen = trained.factor(numbers[filled].to_numpy(), factor)
    if chosen is None:
        raise Unclear(filled, doubt)
    if chosen != 1:
        notes.append(
            f"45% and 0.45 are taken for the same, since training had {'percent' if factor > 1 else 'fractions'}"
        )
    return numbers * chosen
