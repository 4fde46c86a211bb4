"""What one cell says: a number, a yes or no, or some tags."""

import ast
import re
import unicodedata
import warnings

from milsed.core.spans import State

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
# 1.234,5 or 1 234; without its fraction, 1.234 is no group.
_GROUPED_DIGITS = re.compile(r"\d{1,3}(([,. '\u2019])\d{3})+((?!\2)[.,]\d+|(?<=[ '\u2019]\d{3}))")
_TICKS = {
    **dict.fromkeys(["1", "true", "yes", "x"], State.SOMEWHERE),
    **dict.fromkeys(["0", "false", "no", ""], State.ABSENT),
    **dict.fromkeys(["?", "na", "n/a", "#n/a", "nan"], State.UNKNOWN),
}
# An x is left out: it is a tick to some, and a cross to others. Spreadsheets translate TRUE.
_RIGHT = "yes y true t right correct ok tp \u2713 \u2714 \u2705 wahr vrai verdadero ja oui"
_WRONG = "no n false f wrong incorrect fp \u2717 \u2718 \u274c falsch faux falso nein non"
_ANSWERS = {
    **dict.fromkeys(_RIGHT.split(), True),
    **dict.fromkeys(_WRONG.split(), False),
    **dict.fromkeys(["unsure", "not sure", "uncertain", "maybe", "unknown", "u", "??"], None),
    **{text: None for text, state in _TICKS.items() if state == State.UNKNOWN},
}
_SEPARATOR = re.compile(r"(?<!\\);")
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\d++""")
_LIST = re.compile(rf"\[\s*+((?:{_ITEM.pattern})[\s,]*+)*+\]|set\(\)")
# Without quotes, (1) and {2} are more likely classes.
_SET_OR_TUPLE = re.compile(rf"""(c?\(|\{{)\s*+(?=['"])((?:{_ITEM.pattern})[\s,]*+)++[)}}]""")


def is_number(text: str) -> bool:
    return number(text) is not None


def number(text: str) -> float | None:
    """With a decimal point or comma; None if it is no number."""
    if text.isascii() and text.replace(".", "", 1).isdigit():  # as most are
        return float(text)
    text = unicodedata.normalize("NFKC", text)  # wide digits, and no-break spaces
    if grouped := _GROUPED_DIGITS.fullmatch(text):
        text = text.replace(grouped[2], "")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def tick(text: str) -> State | None:
    """What a cell in a class's column says, or None if it is not a yes, a no or a doubt."""
    if (state := _TICKS.get(text.casefold())) is not None:
        return state
    return {0.0: State.ABSENT, 1.0: State.SOMEWHERE, None: None}.get(number(text))


def answer(text: str) -> bool | None:
    """Whether a reviewer's word means right, or None for unsure. Others raise ValueError."""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".!\ufe0f")
    if word in _ANSWERS:
        return _ANSWERS[word]
    if (value := number(text)) in (0, 1):
        return bool(value)
    raise ValueError(f"the verdict {text!r} is unclear; write yes, no or unsure, or leave it blank")


def escape_tag(tag: str) -> str:
    """Keep a semicolon within a class's name from being read as the start of another."""
    return tag.replace(";", "\\;")


def split_tags(text: str) -> list[str]:
    """The tags in ``frog;owl``, or in a list as Python, NumPy, JSON or R prints it."""
    if _LIST.fullmatch(text) or _SET_OR_TUPLE.fullmatch(text):
        parts = [_unquoted(item) for item in _ITEM.findall(text)]
    else:
        parts = [part.replace("\\;", ";") for part in _SEPARATOR.split(text)]
    return [part.strip() for part in parts if part.strip()]


def _unquoted(item: str) -> str:
    if "\\" not in item:
        return item if item.isdigit() else item[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            # JSON spells a rare character as two halves.
            return ast.literal_eval(item).encode("utf-16", "surrogatepass").decode("utf-16")
    except SyntaxError, ValueError:
        return item[1:-1]
