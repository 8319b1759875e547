"""Numbers as people write them: currency signs, thousands separators, decimal commas, 39.5M."""

import re
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np
import pandas as pd

from hmmfin.errors import DataError

MISSING = ["", ".", "-", "--", "—", "–", "null", "NULL", "NaN", "nan", "None", "NA", "N/A", "n/a", "#N/A", "ND"]
_POWERS = {"k": 3, "tsd": 3, "m": 6, "mn": 6, "mln": 6, "mio": 6, "b": 9, "bn": 9, "md": 9, "mrd": 9, "t": 12}
_POWERS |= {"万": 4, "萬": 4, "亿": 8, "億": 8}
_CURRENCY = r"(?:[A-Z]{0,2}[$¢-¥₠-₿￥元円원]|(?!MIO|MRD|MLN|TSD)[A-Z]{3}|GBp|Rs\.?|Fr\.?|zł|kr\.?|Kč|TL|p)"
_NUMBER = re.compile(
    rf"(?P<before>[-+(]?{_CURRENCY}?[-+(]?)(?P<digits>[.,]?[0-9][0-9.,]{{0,40}})(?:[eE](?P<power>[-+]?[0-9]{{1,3}}))?"
    rf"(?:(?P<unit>(?i:{'|'.join(_POWERS)}))\.?)?(?:{_CURRENCY}|%)?(?P<after>[-)]?)"
)
_PADDING = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))|(?<!\d)[\s'=\"]+|[\s\"]+(?![\s\d])")
# Indian grouping has pairs ahead of the last three digits.
_WITH_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?")
_PLAINLY_DECIMAL = re.compile(r"\d+([.,])(?:\d\d?|\d{4,})")
_SWAP = str.maketrans(".,", ",.")


def _parts(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(cell) or _NUMBER.fullmatch(
        _PADDING.sub("", normalize("NFKC", cell[:80]).replace("−", "-"))
    )


def _pointed(digits: str, decimal: str) -> str | None:
    """The digits as Python writes them, if they are a number with this decimal mark."""
    digits = digits if decimal == "." else digits.translate(_SWAP)
    return digits.replace(",", "") if _WITH_POINT.fullmatch(digits) else None


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return (parts := _parts(cell)) is not None and any(_pointed(parts["digits"], mark) for mark in ".,")
    return pd.api.types.is_number(cell) and not isinstance(cell, bool | np.bool_) and not pd.isna(cell)


def proven_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks that a column's text proves: 1,5 and 1.234.567 prove a comma, and 1.234 proves nothing."""
    proven: set[str] = set()
    whole: list[float] = []
    doubtful: dict[str, list[float]] = {".": [], ",": []}
    texts = [cell for cell in cells if isinstance(cell, str) and cell not in MISSING]
    words = 0
    for cell in texts:
        if plain := _PLAINLY_DECIMAL.fullmatch(cell):
            proven.add(plain[1])
        elif not (parts := _parts(cell)):
            words += 1
        else:
            digits = parts["digits"]
            fitting = [mark for mark in ".," if _pointed(digits, mark)]
            if len(fitting) == 1:
                proven.update(fitting)
            elif fitting and not parts["unit"]:
                (whole if digits.isdigit() else doubtful[digits[-4]]).append(float(digits.replace(",", ".")))
    if words > len(texts) / 2:
        return set()  # A stray number among remarks says nothing of the file.
    for mark, values in doubtful.items():
        # Between 998 and 1.002, the mark separates thousands.
        if not proven and values and whole and min(whole) >= 100 > 10 * min(values):
            proven.add(mark.translate(_SWAP))
    return proven


def parse_numbers(column: pd.Series, decimal: str | None, elsewhere: set[str]) -> np.ndarray:
    """A column as floats, NaN where a cell has no digits.

    Without `decimal`, the mark is the one that the column proves, or else the one proven `elsewhere` in its file.
    """
    if column.dtype.kind in "fiu":
        return column.to_numpy(dtype=float, na_value=np.nan)
    codes, cells = pd.factorize(column.to_numpy(dtype=object))
    proven = {decimal} if decimal else proven_marks(cells) or elsewhere
    values = np.full(len(cells) + 1, np.nan)
    for position, cell in enumerate(cells):
        try:
            values[position] = _value(cell, proven)
        except ValueError as reason:
            row = column.index[np.argmax(codes == position)]
            raise DataError(f"Column {column.name!r} has {str(cell)[:40]!r} in row {row}, {reason}.") from None
    return values[codes]


def _value(cell: object, proven: set[str]) -> float:
    if not isinstance(cell, str):
        if not is_number(cell):
            raise ValueError("which is not a number")
        return float(cell)  # type: ignore[arg-type]
    if not (parts := _parts(cell)):
        if re.search(r"\d", cell) and not cell.startswith("#"):  # A spreadsheet's #DIV/0! is no number.
            raise ValueError("which is not a number. Correct or remove that row")
        return np.nan
    digits = parts["digits"]
    if digits.isdigit() or (not proven and "," not in digits):
        proven = {"."}
    if len(proven) != 1:
        doubt = "and the file has both decimal points and decimal commas" if proven else "where the comma is ambiguous"
        raise ValueError(f"{doubt}. Name the decimal mark with decimal='.' or decimal=',' (--decimal)")
    (mark,) = proven
    if (pointed := _pointed(digits, mark)) is None:
        raise ValueError(f"which is not a number with {mark!r} as the decimal mark (decimal, --decimal)")
    negative = bool({"-", "("} & set(parts["before"] + parts["after"]))
    power = int(parts["power"] or 0) + _POWERS.get((parts["unit"] or "").lower(), 0)
    return float(f"{'-' if negative else ''}{pointed}e{power}")
