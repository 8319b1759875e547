"""Random histories in random layouts: what is read back is the same or a DataError, never different."""

import csv
import io
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hmmfin import DataError, read_prices

pytestmark = pytest.mark.filterwarnings("ignore::hmmfin.DataWarning")

HEADERS = [
    ["Date", "Time", "Open", "High", "Low", "Close", "Volume"],
    ["<DATE>", "<TIME>", "<OPEN>", "<HIGH>", "<LOW>", "<CLOSE>", "<VOL>"],
    ["Datum", "Uhrzeit", "Eröffnung", "Hoch", "Tief", "Schlusskurs", "Stücke"],
    ["Fecha", "Hora", "Apertura", "Máximo", "Mínimo", "Último", "Vol."],
    ["日期", "时间", "开盘价", "最高价", "最低价", "收盘价", "成交量"],
]
DAYS = ["%Y-%m-%d", "%Y%m%d", "%y%m%d", "%d%m%Y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y/%m/%d"]
DAYS += ["%d-%b-%y", "%b %d, %Y", "%A, %d %B %Y", "%Y年%m月%d日"]
CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M %p"]


def write(seed):
    """A file's bytes, its prices, and the options that describe it in full."""
    choose, rng = random.Random(seed).choice, np.random.default_rng(seed)
    spacing, count = (
        choose(["B", "B", "D", "W-FRI", "MS", "ME", "QS", "h", "15min"]),
        choose([2, 5, 11, 14, 25, 60, 280]),
    )
    last = pd.Timestamp("1998-01-01") + pd.Timedelta(days=int(rng.integers(9500)))
    dates = pd.date_range(end=last, periods=min(count, 60) if spacing == "QS" else count, freq=spacing)
    dates = dates.delete([row for row in range(2, len(dates)) if rng.random() < 0.03 and spacing == "B"])
    digits = choose([0, 2, 2, 3, 5])
    close = choose([1.1, 95, 990, 14_000]) * np.exp(rng.normal(0, 0.01, len(dates)).cumsum()) + 200 * (digits == 0)
    prices = pd.DataFrame({"Open": close * 1.003, "High": close * 1.01, "Low": close * 0.99, "Close": close}, dates)
    prices = prices.round(digits).assign(Volume=rng.integers(1, choose([900, 10**5, 10**8]), len(dates)) * 1.0)

    decimal, thousands = choose([(".", ""), (".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")])
    marks, money = str.maketrans({".": decimal, ",": thousands}), choose(["{}", "{}", "${}", "{} €"])
    header, day = choose(HEADERS), choose(DAYS)
    cells = {header[0]: dates.strftime(day)}
    if spacing in ("h", "15min"):
        clock = choose(CLOCKS)
        day, cells[header[1]] = choose([(day, dates.strftime(clock)), (f"{day} {clock}", None)])
        cells[header[0]] = dates.strftime(day)
    for name, field in zip(header[2:], prices):
        form, places = ("{}", 0) if field == "Volume" else (money, digits)
        if field == "Close" or choose([True, True, False]):
            cells[name] = [form.format(f"{value:,.{places}f}".translate(marks)) for value in prices[field]]
        else:
            del prices[field]
    table = pd.DataFrame({name: column for name, column in cells.items() if column is not None})
    table = table.iloc[choose([slice(None), slice(None, None, -1), rng.permutation(len(dates))])]
    table = table[choose([table.columns, rng.permutation(table.columns)])]

    text = io.StringIO()
    style = {"delimiter": choose(",;\t|"), "lineterminator": choose(["\n", "\r\n", "\r"]), "quoting": choose([0, 1])}
    csv.writer(text, **style).writerows(
        [
            *choose([[], [["Price history"], []], [["Ticker", "ACME"], ["From", "2020-01-31"], ["Last", "12.5"]]]),
            [choose([str, str.upper, str.lower])(name) for name in table],
            *table.to_numpy(),
            *choose([[], [[], ["Source: an exchange, 2024"]], [[""] * table.shape[1]]]),
        ]
    )
    # A few accented letters in a few rows are too little to tell UTF-8 by.
    encoding = choose(["utf-16", "utf-8", "utf-8-sig"][: 3 if text.tell() > 1500 or text.getvalue().isascii() else 1])
    return text.getvalue().encode(encoding), prices, {"decimal": decimal, "date_format": day}


def is_same(read, prices):
    return list(read) == list(prices) and list(read.index) == list(prices.index) and np.allclose(read, prices, 1e-12, 0)


def dots_look_decimal(prices, options):
    """With thousands points and no other sign of them, a file is also a correct file of smaller numbers."""
    whole = (prices == prices.round()).all(axis=None) and prices.max(axis=None) < 10**6
    return options["decimal"] == "," and whole


@settings(max_examples=60)
@given(st.integers(0, 2**32))
@example(18238)  # Closes like 96,137 beside volumes like 40.442.
@example(310)  # A footer's colon in the column of dates, beside a column of times.
@example(312)  # 20051998 is in May.
def test_a_file_is_read_as_written_or_refused_with_the_option_that_reads_it(seed):
    content, prices, options = write(seed)
    try:
        read = read_prices(io.BytesIO(content))
    except DataError as error:
        assert "--decimal" in str(error) or "--dayfirst" in str(error)
        read = read_prices(io.BytesIO(content), **options)
    assert is_same(read, prices) or dots_look_decimal(prices, options)


def damage(content, seed):
    rng, damaged = random.Random(seed), bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 20])):
        start = rng.randrange(len(damaged) + 1) if rng.random() < 0.7 else rng.randrange(80)
        filler = rng.choice([b"", rng.randbytes(2), bytes([rng.choice(b'",;\n\r.-:e9 ')]), b"9" * 30, b"inf"])
        damaged[start : start + rng.choice([0, 1, 1, 5, 50, 10**6])] = filler
    return bytes(damaged)


def workbook():
    file = io.BytesIO()
    write(1)[1].to_excel(file)
    return file.getvalue()


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_damaged_bytes_give_prices_or_a_data_error(seed):
    content = damage(workbook() if seed % 15 == 0 else write(seed)[0], seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            read = read_prices(io.BytesIO(content))
        except DataError as error:
            assert "\n" not in str(error)
        else:
            assert len(read) and read.index.is_monotonic_increasing and read.index.is_unique
            assert not np.isinf(read).any(axis=None)
