"""Keeping text from being run as a formula when a spreadsheet opens it.

A leading apostrophe makes a cell text. A cell that already has apostrophes before a formula gets
one more, so that taking one off always gives back what was written.
"""

import re

FORMULA = r"('*(?:\s*[=+\-@＝＋－＠]|[\t\r]))"
NUMBER = r"^'*[+-][0-9]+(\.[0-9]+)?$"

_FORMULA, _NUMBER = re.compile(FORMULA), re.compile(NUMBER)


def escape(text: str) -> str:
    """Text that no spreadsheet will run. Numbers such as -1 are left as they are."""
    return f"'{text}" if _is_risky(text) else text


def unescape(text: str) -> str:
    """Undo `escape`."""
    return text[1:] if text[:1] == "'" and _is_risky(text) else text


def _is_risky(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)
