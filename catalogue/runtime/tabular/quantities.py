"""One cell as a quantity: `1.200`, `($1,049.00)`, `72 kg`, `<5`, `45%`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

CURRENCY = (
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₱₦₴]|(?:Rs|kr|Fr|Rp)\.?|zł|Kč|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK"
    "|HUF|RON|RUB|UAH|TRY|ILS|AED|SAR|ZAR|NGN|KES|EGP|BRL|MXN|ARS|CLP|COP|KRW|HKD|SGD|TWD|THB|IDR|MYR|PHP|VND|PKR|BDT"
)
MULTIPLES = {"k": "e3", "m": "e6", "mn": "e6", "mio": "e6", "b": "e9", "bn": "e9"}
UNIT = re.compile(
    rf"(?i:{CURRENCY})|[%‰°]|°?[cf]|k|bn|mio|([kmMcdµμung]?(g|m|l|s|v|w|W|wh|Wh|hz|Hz|pa|Pa|j|bar|mol|cal)|[mµμu]ah?"
    r"|[kmgt]i?b|lb|oz|st|t|in|inch|ft|yd|mi|mile|gal|h|hr|hour|min|minute|sec|second|d|day|week|month|yr|year"
    r"|mph|kph|kmh|rpm|bpm|ppm|ppb|psi|mmhg|hpa|db|hp|cc|ha|acre|sq ?ft|sq ?m|fl oz|iu)[²³23]?(/\S+)?"
)
SPELLINGS = (
    "$ usd us$, € eur euro, £ gbp, ₹ inr rs, % percent, lb lbs, kg kgs, h hr hrs hour, year yr yrs, s sec second"
)
SPELLINGS += ", c °c ℃, f °f ℉, m² m2 sqm, m³ m3, km/h kph kmh, min minute"
SAME_UNITS = {other: units.split()[0] for units in SPELLINGS.split(",") for other in units.split()}
SPELLING = re.compile(
    rf"(?P<bound>[<>≤≥]=?|[~≈])? ?(?P<sign>[-+])? ?(?P<before>{CURRENCY}|%)? ?(?P<inner_sign>[-+])?"
    r"(?P<digits>[0-9][0-9.,' ]*[0-9]|[.,]?[0-9]+)(?:[.,](?![a-zA-Z]{2})-{0,2})?"  # but 12.jpg is a name
    r"(?P<power>[eE][-+]?[0-9]+)?(?P<last_sign>[-+])? ?"
    rf"(?P<after>{CURRENCY}|sq\.? ?ft|sq ?m|fl oz|k?m[23]|(?:[%‰℃℉/]|° ?|[^\W\d_])(?:[/%]|[^\W\d_]){{0,11}}\.?)?"
)
NIL = re.compile(rf"({CURRENCY}) *-{{1,2}}|-{{1,2}} *({CURRENCY})")  # zero, in Excel's Accounting format
BRACKETS = re.compile(r"([^\d(]*)\(([^()]*\d[^()]*)\)([^\d)]*)")
PLAIN_MARKS = str.maketrans("\u00a0\u202f\u2009\u2019\u02bc\u2212\u2013", "   ''--")
PLAIN_MARKS |= {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # full-width forms
GROUPS = r"(\d*|[1-9]\d{0,2}(?P<mark>[%s' ])(\d{3}(?P=mark))*\d{3}|[1-9]\d?(%s\d\d)+%s\d{3})"  # the last is Indian
DIGITS = {
    ".": re.compile(GROUPS % (",", ",", ",") + r"(\.\d+)?"),
    ",": re.compile(GROUPS % (".", r"\.", r"\.") + r"(,\d+)?"),
}
SIDES = {"<": "below", "≤": "below", ">": "above", "≥": "above", "+": "above"}
WORDS = {"true": 1.0, "false": 0.0, "inf": float("inf"), "-inf": -float("inf")}


class Quantity(NamedTuple):
    """`point` and `comma` are the values under each decimal mark; NaN where the digits rule that mark out."""

    point: float = nan
    comma: float = nan
    digits: str = ""
    unit: str = ""
    bound: bool = False
    side: str = ""  # of a bound, on which the true value lies


@dataclass(frozen=True)
class Formatted:
    """A number with the unit that its format shows: 45 for a workbook's 45%, or the seconds of a duration."""

    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.value:.15g}{self.unit}"


def parse(cell: object) -> Quantity:
    if isinstance(cell, Formatted):
        return Quantity(cell.value, cell.value, unit=unit_name(cell.unit))
    if isinstance(cell, (int, float)):
        return Quantity(cell, cell)
    text = str(cell).translate(PLAIN_MARKS).strip()
    if text.lower() in WORDS:
        return Quantity(WORDS[text.lower()], WORDS[text.lower()])
    if nil := NIL.fullmatch(text):
        return Quantity(0, 0, unit=unit_name(nil[1] or nil[2]))
    debit = BRACKETS.fullmatch(text)
    match = SPELLING.fullmatch("".join(debit.groups()).strip() if debit else text)
    if not match:
        return Quantity()
    signs = [sign for sign in match.group("sign", "inner_sign", "last_sign") if sign]
    if len(signs) + bool(debit) > 1:
        return Quantity()
    digits, sign = match["digits"], "-" if debit or "-" in signs else ""
    units, power = [unit_name(one) for one in match.group("before", "after") if one], match["power"] or ""
    if len(units) == 2 and units[1] in MULTIPLES and not power:  # after money, M can't mean metres
        power = MULTIPLES[units.pop()]
    point, comma = (
        float(sign + re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".") + power)
        if pattern.fullmatch(digits)
        else nan
        for mark, pattern in DIGITS.items()
    )
    unit = " ".join(dict.fromkeys(units))
    bound = match["bound"] or "+" * (match["last_sign"] == "+")
    return Quantity(point, comma, digits, unit, bool(bound), SIDES.get(bound[:1], ""))


def unit_name(text: str) -> str:
    """One spelling of each unit: `KG`, `kg` and `kgs` are the same, but `mW` and `MW` are not."""
    text = text.rstrip(".").replace("° ", "°")
    if re.fullmatch("[mM](W|Wh|Hz|Pa)", text):
        return text
    text = text.lower()
    text = text[:-1] if re.fullmatch("[a-z]{3,}s", text) else text
    return SAME_UNITS.get(text, text)
