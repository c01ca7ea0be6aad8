"""Columns that name people or reach them. An encoder lists its categories, and goes wherever the bundle goes."""

from __future__ import annotations

import re
from collections.abc import Collection

from catalogue.runtime.doubts import flag
from catalogue.runtime.samples import Encoder
from catalogue.runtime.tables import Column

MAIL = re.compile(r"[^\s@]+@[^\s@]+\.[^\W\d]{2,}")
STREETS = (
    "street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl|square|terrace|close|crescent"
    "|circle|highway|parkway|trail|gardens|grove|row|suite|apt"
)
SHAPES = {
    "phone numbers": re.compile(
        r"^(?=(\D*\d){9})(\+|\(|0)[\d ()./-]+$|\b\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b|^(?!\d\d0-\d{3}[09]$)\d{3}-\d{4}$"
    ),
    "street addresses": re.compile(
        rf"(?i)\b\d+[a-z]?,? (?!wheel )(\S+ ){{1,4}}({STREETS})\b|\bp\.? ?o\.? box \d"
        r"|\b\d+,? (rue|avenue|chemin|allée) \w"
        r"|(stra(ß|ss)e|str\.|weg|gasse|platz|allee|straat|laan|gatan|vägen|vej|veien|katu) \d"
        r"|^(via|viale|piazza|calle|avenida|rua|ulica|ul\.) \D+\d"
    ),
    "network addresses": re.compile(r"^(\d{1,3}\.){3}\d{1,3}$|(?i:^([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$)"),
    "account numbers": re.compile(r"(?i)^[a-z]{2}\d\d ?\w{4} ?(\d ?){8,}$|^\d{3}-\d\d-\d{4}$|^(\d{4}[ -]){3}\d{4}$"),
}
ROLES = (
    "customer|client|patient|person|people|employee|staff|member|user|student|pupil|teacher|doctor|physician|surgeon"
    "|nurse|owner|author|driver|operator|manager|supervisor|agent|rep|salesperson|salesman|seller|buyer|contact"
    "|technician|engineer|inspector|worker|assignee|reviewer|sender|recipient|guest|host|passenger|player|coach"
    "|tenant|applicant|participant|subject|holder|cardholder|spouse|parent|mother|father|cashier|who| by|assigned to"
    "|kunde|mitarbeiter|cliente"
)
CONTACT = re.compile(
    r"(\b|e|tele|cell|home|work)(mail|phone|mobile|tel|telefon|fax|address|addr|adresse|street|ssn|iban|passport)"
    r"( ?(no|nr|number|address|line|name))? ?\d?$"
)
NAME = re.compile(
    rf"^((first|last|full|given|family|middle|maiden|nick|sur|fore|display|f|l|vor|nach) ?)?names?$"
    rf"|(first|last|full|sur|{ROLES}) ?name$|^name of (the )?({ROLES})$"
    r"|^(nom|prénom|nombre|apellidos?|nome|naam|login)$"
)
ROLE = re.compile(rf"(\b|(?= ))({ROLES})$")
THINGS = re.compile(  # columns whose values are proper names too, but not those of people
    r"(town|city|village|county|state|province|region|country|nationality|district|borough|neighbou?rhood|suburb|area"
    r"|zone|island|location|place|site|station|port|origin|destination|dest|store|shop|branch|school|university|hospital"
    r"|species|genus|breed|variety|crop|plant|animal|bird|colou?r|shade|product|item|brand|make|manufacturer|model"
    r"|company|carrier|airline|team|club|league|department|category|class|type|kind|group|genre|style|status|level"
    r"|grade|job|role|title|occupation|industry|sector|education|degree|language|material|method|mode|plan|reason"
    r"|cause|condition|diagnosis|drug|weather|channel|source|segment|race|ethnicity|code|stadt|ort|ville|ciudad)"
    r"s?( ?(name|\d+))?$"
)
ANSWERS = {"yes", "no", "y", "n", "true", "false", "unknown", "none", "other", "-", "?"}
WORD = r"[^\W\d_]+(?:['’-][^\W\d_]+)*\.?"
FULL_NAME = re.compile(rf"{WORD},?( {WORD}){{1,3}}")
TITLED = re.compile(r"(?i)(mr|mrs|ms|miss|dr|prof|herr|frau|mme)\.? \S|[^\W\d]\. ?[^\W\d]{3}|[^\W\d]{3,},? [^\W\d]\.$")
HANDFUL, MANY = 5, 20


def words(header: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", header))


def names_things(header: str) -> bool:
    return bool(THINGS.search(words(header)))


def reaches_people(header: str) -> bool:
    return bool(CONTACT.search(words(header)))


def what_is_personal(header: str, values: Collection[str], cased: bool = True) -> str | None:
    """What a column of these different values seems to hold, if it is personal.

    `cased` is False for values that have lost their capitals, as an encoder's have.
    """
    values = [value for value in values if value and value.casefold() not in ANSWERS]
    if not values:
        return None
    if any(map(MAIL.search, values)):
        return "mail addresses"
    for what, shape in SHAPES.items():
        if sum(bool(shape.search(value)) for value in values) >= min(3, len(values) / 2):
            return what
    if reaches_people(header) and (len(values) > HANDFUL or any(re.search(r"\d", value) for value in values)):
        return "contact details"
    if NAME.search(words(header)):
        return "people's names"
    if names_things(header):
        return None
    capitalised = [value for value in values if not cased or (value[0].isupper() and value.split()[-1][0].isupper())]
    if len(values) <= HANDFUL and sum(words(header) in value.casefold().split() for value in values) > len(values) / 2:
        return None  # First Owner, Second Owner
    if ROLE.search(words(header)) and (len(values) > HANDFUL or len(capitalised) > len(values) / 2):
        return "people's names"
    many = len(values) > 2 * HANDFUL
    full = [value for value in (values if many else capitalised) if FULL_NAME.fullmatch(value)]
    parts = [set(value.casefold().split()) for value in full]
    shares_a_word = bool(parts) and bool(set.intersection(*parts)) and not many  # as in Very Good, Not Good
    if len(full) >= max(3, 0.8 * len(values)) and not shares_a_word:
        return "people's names"
    return "people's names" if sum(bool(TITLED.match(value)) for value in values) > len(values) / 2 else None


def may_be_names(header: str, values: Collection[str]) -> bool:
    """Many different words, under a header that does not say what they are. Surnames can't be told from towns."""
    wordy = sum(bool(re.search(r"[^\W\d_]{3}", value)) for value in values)
    return wordy > max(MANY, len(values) / 2) and not names_things(header)


def listing_note(name: str) -> str:
    return f"A bundle will list the values of column {name!r}. If they name people, train with --ignore for it."


def withheld(column: Column) -> Column:
    """The column with placeholders for its values, so that the model keeps its inputs."""
    return {
        **column,
        "values": [f"withheld {place}" if one else "" for place, one in enumerate(column["values"])],
        "withheld": True,
    }


def withhold(encoder: Encoder) -> tuple[Encoder, list[str]]:
    """An encoder of format 1 without its personal values, and a note for each column that lost them.

    Later encoders hold only what the user allowed.
    """
    if encoder["format"] != "tables" or "units" in encoder:
        return encoder, []
    columns, notes = [], []
    for column in encoder.get("columns", ()):
        name = column["name"]
        if column["type"] == "category" and (what := what_is_personal(name, column["values"], cased=False)):
            column = withheld(column)
            notes.append(
                f"Column {name!r} seems to hold {what}, so the bundle does not list its values, and treats each as "
                "unseen. The scores were measured with them, and may be too high. Train again, with "
                f"{flag(name, 'category')} if the values may be shipped."
            )
        elif column["type"] == "category" and may_be_names(name, column["values"]):
            notes.append(listing_note(name))
        columns.append(column)
    return {**encoder, "columns": columns}, notes
