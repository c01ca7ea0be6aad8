"""Columns that name people or reach them. An encoder lists its categories, and goes wherever the bundle goes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from catalogue.runtime.encoders import Encoder
from catalogue.runtime.encoders.tables import TableEncoder
from catalogue.runtime.tabular.cell_errors import flag
from catalogue.runtime.tabular.columns import Column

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
    "identity numbers": re.compile(  # of the UK, Spain, Italy, India, China, Brazil and the Nordic countries
        r"(?i)^([a-z]{2}( ?\d\d){3} ?[a-d]|[\dxyz]\d{7}-?[a-z]|[a-z]{6}\d\d[a-z]\d\d[a-z]\d{3}[a-z]|[a-z]{5}\d{4}[a-z]"
        r"|\d{4} \d{4} \d{4}|\d{17}[\dx]|\d{3}\.\d{3}\.\d{3}-\d\d|\d{6}-\d{4})$"
    ),
    "account numbers": re.compile(r"(?i)^[a-z]{2}\d\d ?\w{4} ?(\d ?){8,}$|^\d{3}-\d\d-\d{4}$|^(\d{4}[ -]){3}\d{4}$"),
}
ROLES = (
    "customer|client|patient|person|people|employee|staff|member|user|student|pupil|teacher|doctor|physician|surgeon"
    "|nurse|owner|author|driver|operator|manager|supervisor|agent|rep|salesperson|salesman|seller|buyer|contact"
    "|technician|engineer|inspector|worker|assignee|reviewer|sender|recipient|guest|host|passenger|player|coach"
    "|tenant|applicant|participant|subject|holder|cardholder|spouse|parent|mother|father|cashier|who| by|assigned to"
    "|kunde|mitarbeiter|bearbeiter|sachbearbeiter|ansprechpartner|prüfer|cliente|responsable|analyst|clerk|consultant"
    "|advis[eo]r|officer|mechanic|installer|therapist|clinician|dentist|instructor|tutor|approver|requester|caller"
)
PHONE_IN_TEXT = re.compile(  # but not a date with its hour
    r"(?<![\w.,/-])(?!\d\d-\d\d-\d{4}\b)((\+|\(?0)\d([ ()-]{0,2}\d){8,}|\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b)"
)
PLAIN_TITLE = re.compile(r"(?i)\b(mrs|herrn?|frau|mme)\.? [^\W\d]{2}")
TITLE_IN_TEXT = re.compile(r"(?<!Near )\b(Mr|Ms|Miss|Dr|Prof)\.? [A-Z][^\W\d]|\b(mr|dr)\.? [a-z]{3}")  # also in brands
PLATE = re.compile(  # of the UK, France and Italy, Germany, India and China
    r"(?i)[a-z]{2}\d\d ?[a-z]{3}|[a-z]{2}[ -]\d{3}[ -][a-z]{2}|[a-zäöü]{1,3}-[a-z]{1,2} \d{1,4}"
    r"|[a-z]{2} ?\d\d ?[a-z]{1,2} ?\d{4}|[一-鿿][a-z][ ·]?[a-z\d]\d{3}[a-z\d]{1,2}"
)
PLATE_HEADER = re.compile(
    r"(plate|\breg|registration|\bvrm|\bvin|kennzeichen|车牌号?|車牌|ナンバー)( ?(no|nr|number))?$"
)
IDENTITY = re.compile(
    r"\b(nino|ssn|dni|cpf|bsn|pesel|aadhaar|personnummer|national ?(insurance|id)|social security|id card"
    r"|(ni|nhs|id|identity|insurance|licen[cs]e) ?(?=n[oru])|tax ?id)( ?(no|nr|number))?$|身份证|身份證|マイナンバー"
)
CONTACT = re.compile(
    r"(\b|e|tele|cell|home|work)(mail|phone|mobile|tel|telefon|fax|address|addr|adresse|street|ssn|iban|passport)"
    r"( ?(no|nr|number|address|line|name))? ?\d?$|(电话|電話|手机|住所|地址|주소)(号码|番号)?$"
)
NAME = re.compile(
    rf"^((first|last|full|given|family|middle|maiden|nick|sur|fore|display|f|l|vor|nach) ?)?names?$"
    rf"|(first|last|full|sur|{ROLES}) ?name$|^name of (the )?({ROLES})$"
    r"|^(nom|prénom|nombre|apellidos?|nome|naam|login)$"
    r"|(姓名|氏名|名字|担当者?|責任者|作業者|作成者|[负負][责責]人|[联聯][系絡]人|经办人|操作员|담당자|성명)名?$"
    r"|^(お?名前|姓|이름|(顧客|患者|社員|用户|客户|员工)名)$"
)
ROLE = re.compile(rf"(\b|(?= ))({ROLES})$")
DOER = re.compile(  # a role that nothing but a person fills, unlike a driver or a host
    r"^who$|assignee$|assigned to$|(checked|created|approved|entered|handled|reviewed|signed|updated|modified) ?by$"
)
MAYBE_ROLE = re.compile(r"\b(tech|lead|admin|account|resource|responsible|assigned|ref)$")
DOTTED = re.compile(
    r"(?i)(?!.*\.(com|org|net|edu|gov|io|js|[a-z]{2}|csv|txt|pdf|exe)$)[^\W\d_]+([.-][^\W\d_]+)*\.[^\W\d_]+\d*"
)
LOGIN = re.compile(  # j_doe, or an initial before a surname, which gives a start that no word has
    r"[a-z]_[a-z]{3,}\d*|(?![bcfgp][lr]|[cgprstw]h|[dtw]r|[dst]w|s[cklmnpqt]|kn|ps)[b-df-hj-np-tv-xz]{2,3}[aeiou][a-z]+\d*"
)
GIVEN_NAMES = re.compile(
    r"(?i)(adam|ahmed|alex|ali|alice|amy|ana|andrew|ann|anna|anne|ben|bob|carlos|carol|chris|daniel|dave|david|elena"
    r"|elizabeth|emily|emma|eva|fatima|hans|helen|ivan|james|jan|jane|jean|jennifer|jim|joe|john|jos[eé]|juan|julia"
    r"|karen|kate|laura|linda|lisa|luis|maria|marie|mark|mary|michael|mike|mohammed|olga|omar|paul|peter|pierre|priya"
    r"|raj|richard|robert|sam|sarah?|sophie|steve|susan|thomas|tom|wei|william)[ ._][^\W\d]"
)
THINGS = re.compile(  # columns whose values are proper names too, but not those of people
    r"(town|city|village|county|state|province|region|country|nationality|district|borough|neighbou?rhood|suburb|area"
    r"|zone|island|location|place|site|station|port|origin|destination|dest|store|shop|branch|school|university|hospital"
    r"|species|genus|breed|variety|crop|plant|animal|bird|colou?r|shade|product|item|brand|make|manufacturer|model"
    r"|company|carrier|airline|team|club|league|department|category|class|type|kind|group|genre|style|status|level"
    r"|grade|job|role|title|occupation|industry|sector|education|degree|language|material|method|mode|plan|reason"
    r"|cause|condition|diagnosis|drug|weather|channel|source|segment|race|ethnicity|code|stadt|ort|ville|ciudad"
    r"|payment|device|browser|shipping|contract|event|action|domain|file|sku)"
    r"s?( ?(name|\d+))?$"
)
ANSWERS = {"yes", "no", "y", "n", "true", "false", "unknown", "none", "other", "-", "?"}
ANSWERS |= {"man", "woman", "child", "adult", "male", "female", "self", "system"}
WORD = r"[^\W\d_]+(?:['’-][^\W\d_]+)*\.?"
FULL_NAME = re.compile(rf"{WORD},?( {WORD}){{1,3}}")
TITLED = re.compile(r"(?i)(mr|mrs|ms|miss|dr|prof|herr|frau|mme)\.? \S|[^\W\d]\. ?[^\W\d]{3}|[^\W\d]{3,},? [^\W\d]\.$")
HANDFUL, MANY = 5, 20


def words(header: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", header))


def names_things(header: str) -> bool:
    return bool(THINGS.search(words(header)))


def reaches_people(header: str) -> bool:
    return bool(CONTACT.search(words(header)) or IDENTITY.search(words(header)))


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
    if any(PHONE_IN_TEXT.search(value) and re.search(r"[^\W\d]{3}", value) for value in values):
        return "phone numbers"
    if IDENTITY.search(words(header)) and _most(re.compile(r"(\D*\d){5}").match, values):
        return "identity numbers"
    if CONTACT.search(words(header)) and (len(values) > HANDFUL or any(re.search(r"\d", value) for value in values)):
        return "contact details"
    if NAME.search(words(header)) or DOER.search(words(header)) or any(map(PLAIN_TITLE.search, values)):
        return "people's names"
    if names_things(header):
        return None
    if _are_plates(words(header), values):
        return "number plates"
    return "people's names" if _are_names(words(header), values, cased) else None


def _most(test: Callable[[str], object], values: Collection[str]) -> bool:
    return sum(bool(test(value)) for value in values) > len(values) / 2


def _are_plates(header: str, values: Collection[str]) -> bool:
    def could_be(value: str) -> bool:  # unlike a laboratory's P1 and Plate 2, or a year
        return bool(re.fullmatch(r"(?i)(?!plate)(?=.*\d)(?=.*[a-z])[\w -]{6,17}", value))

    return _most(could_be if PLATE_HEADER.search(header) else PLATE.fullmatch, values)


def _are_names(header: str, values: Collection[str], cased: bool) -> bool:
    few = len(values) <= HANDFUL
    if few and _most(lambda value: header in value.casefold().split(), values):
        return False  # First Owner, Second Owner
    role = ROLE.search(header)
    if role and (not few or not cased or _most(_is_capitalised, values)):
        return True
    hinted = role or MAYBE_ROLE.search(header)
    if hinted and _most(lambda value: LOGIN.fullmatch(value) or DOTTED.fullmatch(value), values):
        return True
    if _most(DOTTED.fullmatch, values) and len(values) > 2 and not _share_a_word(values):
        return True
    # A handful, such as Credit Card and Bank Transfer, are names only if something else says so.
    if shaped_like_names(header, values, cased) and (
        not few or hinted or any(map(GIVEN_NAMES.match, values)) or all("," in value for value in values)
    ):
        return True
    return _most(TITLED.match, values) or any(map(TITLE_IN_TEXT.search, values))


def _is_capitalised(value: str) -> bool:
    return value[0].isupper() and value.split()[-1][0].isupper()


def _share_a_word(values: Collection[str]) -> bool:
    """As Very Good and Not Good do."""
    return bool(set.intersection(*(set(re.split(r"[ .]+", value.casefold())) - {""} for value in values)))


def shaped_like_names(header: str, values: Collection[str], cased: bool = True) -> bool:
    """Values of two to four words, under a header that does not say what they are."""
    values = [value for value in values if value and value.casefold() not in ANSWERS]
    many = len(values) > 2 * HANDFUL
    full = [value for value in values if FULL_NAME.fullmatch(value) and (many or not cased or _is_capitalised(value))]
    return len(full) >= max(3, 0.8 * len(values)) and (many or not _share_a_word(full)) and not names_things(header)


def may_be_names(header: str, values: Collection[str]) -> bool:
    """Many different words, under a header that does not say what they are. Surnames can't be told from towns."""
    wordy = sum(bool(re.search(r"[^\W\d_]{3}", value)) for value in values)
    return wordy > max(MANY, len(values) / 2) and not names_things(header)


def listing_note(name: str) -> str:
    return f"A bundle will list the values of column {name!r}. If they name people, train with --ignore for it."


def withheld(column: Column) -> Column:
    """The column with placeholders for its values, so that the model keeps its inputs."""
    placeholders = [f"withheld {place}" if one else "" for place, one in enumerate(column.values)]
    return replace(column, values=placeholders, withheld=True)


def withhold(encoder: Encoder) -> tuple[Encoder, list[str]]:
    """An encoder of format 1 without its personal values, and a note for each column that lost them.

    Later encoders hold only what the user allowed.
    """
    if not (isinstance(encoder, TableEncoder) and encoder.conventions.format_1):
        return encoder, []
    columns, notes = [], []
    for column in encoder.columns:
        name = column.name
        if column.type == "category" and (what := what_is_personal(name, column.values, cased=False)):
            column = withheld(column)
            notes.append(
                f"Column {name!r} seems to hold {what}, so the bundle does not list its values, and treats each as "
                "unseen. The scores were measured with them, and may be too high. Train again, with "
                f"{flag(name, 'category')} if the values may be shipped."
            )
        elif column.type == "category" and (
            may_be_names(name, column.values) or shaped_like_names(name, column.values, cased=False)
        ):
            notes.append(listing_note(name))
        columns.append(column)
    return replace(encoder, columns=columns), notes
