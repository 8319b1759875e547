"""CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

# Where a spreadsheet may start a cell, which in some countries is after a semicolon too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])""")


def as_csv(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula has an apostrophe before it.

    Examples
    --------
    >>> print(as_csv(pd.DataFrame({"return": [-0.5]}, pd.Index(["=1+1"], name="ticker"))), end="")
    ticker,return
    '=1+1,-0.5
    """

    def inert(cell: Any) -> Any:
        return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell

    flat = table.reset_index(allow_duplicates=True).rename(columns=inert)
    for position, kind in enumerate(flat.dtypes):
        if kind.kind == "O":
            flat.isetitem(position, flat.iloc[:, position].map(inert))
    # With a carriage return in the line ending, the writer quotes cells that hold one.
    return flat.to_csv(index=False, lineterminator="\r\n").replace("\r\n", "\n")
