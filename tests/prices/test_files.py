import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from hmmfin import DataError, DataWarning, read_many, read_prices, sample_prices
from hmmfin.prices import split_tickers
from hmmfin.prices.reading import cells

pytestmark = pytest.mark.filterwarnings("error")


def read(text, **options):
    return read_prices(io.BytesIO(text.encode()), **options)


def closes(prices):
    return {str(date).removesuffix(" 00:00:00"): close for date, close in prices["Close"].items()}


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return io.BytesIO(file.getvalue())


SAME_TWO_CLOSES = {
    "no header": "2024-01-30,101.5\n2024-01-31,102.25",
    "a title and no header": "ACME\n2024-01-30,101.5\n2024-01-31,102.25",
    "an unknown name": "observation_date,SP500\n2024-01-30,101.5\n2024-01-31,102.25\n2024-02-01,.\n",
    "unnamed dates": ",0\n2024-01-30,101.5\n2024-01-31,102.25",
    "a row counter": ",when,level\n0,2024-01-30,101.5\n1,2024-01-31,102.25",
    "a separator hint": "sep=;\nDatum;Kurs\n30.01.2024;101,5\n31.01.2024;102,25",
    "aligned with spaces": "Date         Close\n2024-01-30  101.50\n2024-01-31  102.25\n",
    "trailing separators": "Date,Close\n2024-01-30,101.5,,\n2024-01-31,102.25,,\n",
    "a quote in a title": '5" disks\n"Open quote\nDate,Close\n2024-01-30,101.5\n2024-01-31,102.25',
    "key figures above": "As of,2024-01-31,102.25\nHigh,110,Low,90\nDate,Close\n2024-01-30,101.5\n2024-01-31,102.25",
    "a units row": "Date,Close\n,USD\n2024-01-30,101.5\n2024-01-31,102.25",
    "a long footer": 'Date,Close\n2024-01-30,101.5\n2024-01-31,102.25\n\nData: A, B, C, D\n"Past results\nsay nothing"',
    "a repeated header": "Date,Close\n2024-01-30,101.5\nDate,Close\n2024-01-31,102.25",
    "doubled line ends": "Date,Close\r\r\n2024-01-30,101.5\r\r\n2024-01-31,102.25\r\r\n",
    "lookalike names": "Date,Prev Close,Last,Close Price,Close Time\n2024-01-30,1,2,101.5,3\n2024-01-31,1,2,102.25,3",
    "numbered names": "date,4. close,7. dividend amount\n2024-01-30,101.5,0\n2024-01-31,102.25,0",
    "a unit in the name": "Date,Close (USD),Market cap\n2024-01-30,101.5,9\n2024-01-31,102.25,9",
    "a ticker in the names": '"","A.Open","A.Close"\n"2024-01-30",101,101.5\n"2024-01-31",102,102.25',
    "bilingual names": "日期Date,指数代码Index Code,收盘Close\n20240130,000300,101.5\n20240131,000300,102.25",
    "joined words": "TradeDate,OpenPrice,ClosePrice\n2024-01-30,101,101.5\n2024-01-31,102,102.25",
    "no prices for a long time": "DATE,X\n" + "2020-01-01,.\n" * 250 + "2024-01-30,101.5\n2024-01-31,102.25",
    "endless empty rows": "Date,Close\n2024-01-30,101.5\n2024-01-31,102.25" + "\n," * 1_000_000,
    "a semicolon that ends each line": "time,CAC 40,volume;\n2024-01-30,101.5,0;\n2024-01-31,102.25,0;\n",
    "tabs and spaces": "mon day year\tOpen Close\n1 30 2024\t101\t101.5\n1 31 2024\t102\t102.25",
    "a price and a real price": ",,,Real\nDate,P,D,Price\n2024-01-30,101.5,1,202\n2024-01-31,102.25,1,203",
    "initials": "t,o,h,l,c\n1706572800,100,103,99,101.5\n1706659200,100,103,99,102.25",
    "year, month and day": "Year,Month,Day,Close\n2024,1,30,101.5\n2024,1,31,102.25",
    "a fund's value": "As Of,NAV,Shares Outstanding\n30 Jan 2024,101.5,9000\n31 Jan 2024,102.25,9000",
    "Russian": "Дата;Цена\n30 января 2024 г.;101,5\n31 января 2024 г.;102,25",
    "Japanese": "日付,終値\n2024年1月30日,１０１．５\n2024年1月31日,102.25円",
    "ordinals": 'Date,Close\n"Tuesday, January 30th, 2024",US$101.50\n"Wed, Jan 31st, 2024",102.25 USD',
    "Spanish months": "Fecha;Cierre\n30 de enero de 2024;101,5 €\n31-ene.-2024;102,25 €",
    "SAS dates": "date,prc\n30JAN2024,101.5\n31JAN2024,102.25",
    "serial days": "Date,Close\n45321,101.5\n45322,102.25",
    "days as floats": "Date,Close\n20240130.0,1.015e2\n20240131.0,102.25",
    "two Unix units": "open_time,close\n1706572800000,101.5\n1706659200000000,102.25",
    "midnight at changing offsets": "Date,Close\n2024-01-29 23:00:00-05:00,101.5\n2024-01-31 00:00:00-04:00,102.25",
    "a time of zero": "<DATE>,<TIME>,<CLOSE>\n20240130,000000,101.5\n20240131,000000,102.25",
    "a spreadsheet error": "Date,Close,Volume\n2024-01-30,101.5,#DIV/0!\n2024-01-31,102.25,5",
}


@pytest.mark.parametrize("text", SAME_TWO_CLOSES.values(), ids=SAME_TWO_CLOSES)
def test_layouts(text):
    assert closes(read(text)) == {"2024-01-30": 101.5, "2024-01-31": 102.25}


@pytest.mark.parametrize(
    ("stamps", "first"),
    [
        (["2024-01-30,9:30", "2024-01-30,10:30"], "2024-01-30 09:30:00"),
        (["20240130,930", "20240130,1030"], "2024-01-30 09:30:00"),
        (["20240130,93000", "20240130,103000"], "2024-01-30 09:30:00"),
        (["20240130 093000,", "20240130 103000,"], "2024-01-30 09:30:00"),
        (["202401300930,", "202401301030,"], "2024-01-30 09:30:00"),
        (["1/30/2024 12:30 AM,", "1/30/2024 1:30 PM,"], "2024-01-30 00:30:00"),
        (["45321.395833333,", "45321.4375,"], "2024-01-30 09:30:00"),
        (["2024-01-30,1706607000", "2024-01-30,1706610600"], "2024-01-30 09:30:00+00:00"),
        (["2024-01-30T09:30:00.000Z,", "2024-01-30T10:30:00.000Z,"], "2024-01-30 09:30:00+00:00"),
        (["30.01.2024 09:30:00.000 GMT+0530,", "30.01.2024 10:30:00.000 GMT+0530,"], "2024-01-30 09:30:00+05:30"),
        (["2023-11-05 01:30-04:00,", "2023-11-05 01:30-05:00,"], "2023-11-05 05:30:00+00:00"),
        (["Nov-21,", "Dec-21,"], "2021-11-01"),
        (["1999-12,", "2000-01,"], "1999-12-01"),
        (["199912,", "200001,"], "1999-12-01"),
        (["1871.1,", "1872.01,"], "1871-10-01"),
        (["2020.1,", "2020.2,"], "2020-01-01"),
        (["2023Q4,", "2024Q1,"], "2023-10-01"),
        (["2023-T4,", "2024-T1,"], "2023-10-01"),
        (["12/31/68,", "01/02/69,"], "1968-12-31"),
        (["04-Sep-09,", "07-Sep-09,"], "2009-09-04"),
        (["-252426600,", "-252340200,"], "1962-01-01"),
    ],
)
def test_date_spellings(stamps, first):
    assert next(iter(closes(read(f"Date,Time,Close\n{stamps[0]},10\n{stamps[1]},10.1")).items())) == (first, 10)


def test_daily_unix_times_of_an_eastern_exchange_fall_on_weekdays():
    days = pd.bdate_range("2024-01-01", periods=10)
    rows = [f"{day.tz_localize('Asia/Tokyo').timestamp():.0f},{100 + day.day}" for day in days]
    assert list(read("\n".join(["time,close", *rows])).index) == list(days)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%y%m%d"])
@pytest.mark.parametrize(("spacing", "count"), [("MS", 30), ("QS", 9), ("h", 80)])
def test_the_more_regular_reading_of_the_dates_wins(form, spacing, count):
    dates = pd.date_range("2019-04-01", periods=count, freq=spacing)
    rows = [f"{date:{form}},{date:%H:%M},{100 + row}" for row, date in enumerate(dates)]
    assert list(read("\n".join(["Date,Time,Close", *rows])).index) == list(dates)


def test_ambiguous_dates_name_the_column_and_the_option():
    text = "Tag,Close\n02/01/2024,10\n03/01/2024,10.1\n04/01/2024,10.2"
    with pytest.raises(DataError, match=r"'Tag'.*dayfirst"):
        read(text)
    assert list(read(text, dayfirst=True).index.day) == [2, 3, 4]
    assert list(read(text, dayfirst=False).index.month) == [2, 3, 4]
    assert list(read(text, date_format="%d/%m/%Y").index.day) == [2, 3, 4]


@pytest.mark.parametrize(
    ("first", "second", "beside", "right"),
    [
        ("141.264", "141.300", "7", 141.264),
        ("141.264", "141.300", "0,24%", 141_264),
        ("141.264", "141.300", "1.234.567", 141_264),
        ("141,264", "141,300", "1,234,567", 141_264),
        ("141,264", "141,3", "7", 141.264),
        ("1.002", "998", "7", 1002),
        ("0,264", "0,265", "7", 0.264),
        ("1,41,264.5", "1,41,265", "7", 141_264.5),
        ("CHF 1'264.50", "CHF 1'265.00", "7", 1264.5),
        ("1\u202f264,5", "1 265", "7", 1264.5),
    ],
)
def test_a_decimal_mark_comes_from_the_files_evidence(first, second, beside, right):
    assert read(f"Date;Close;Other\n2024-01-30;{first};{beside}\n2024-01-31;{second};7")["Close"].iloc[0] == right


def test_an_ambiguous_comma_names_the_column_and_the_option():
    text = "Date;Kurs\n2024-01-30;1,264\n2024-01-31;1,265"
    with pytest.raises(DataError, match=r"'Kurs'.*--decimal"):
        read(text)
    assert [read(text, decimal=mark)["Close"].iloc[0] for mark in ".,"] == [1264, 1.264]


def test_yen_rates_keep_their_point_beside_a_grouped_volume_and_remarks():
    rows = ["2024-01-29;141.264;1,234;see", "2024-01-30;141.265;2,234;notes", "2024-01-31;141.266;3,234;1,5"]
    assert read("\n".join(["Date;Close;Volume USD;Remark", *rows])).iloc[0].tolist() == [141.264, 1234]


def test_volumes_with_units():
    rows = [f"2024-01-{day};1{day},5;{volume}" for day, volume in enumerate(["39,5M", "2 Mrd.", "1,5万", "7K"], 22)]
    assert read("\n".join(["Date;Close;Vol.", *rows]))["Volume"].tolist() == [39.5e6, 2e9, 15_000, 7000]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030"])
def test_encodings(encoding, tmp_path):
    names = (
        ["开盘价", "最高价", "最低价", "收盘价"]
        if encoding == "gb18030"
        else ["Eröffnung", "MÁXIMO", "Mínimo", "Clôture"]
    )
    prices = sample_prices("ibm").iloc[:60, :4]
    prices.to_csv(tmp_path / "prices.csv", header=names, encoding=encoding)
    pd.testing.assert_frame_equal(read_prices(tmp_path / "prices.csv"), prices, check_index_type=False)
    with (tmp_path / "prices.csv").open(encoding=encoding) as file:
        assert len(read_prices(file)) == 60


@pytest.mark.parametrize("title", ["", "Historical prices of ACME Corp, ordinary shares\r\n" * 3])
@pytest.mark.parametrize("rows", [3, 60, 3000])
@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("DATUM;ERÖFFNUNG;HOCH;TIEF;SCHLUSS", "cp1252"),
        ("Datum;Eröffnung;Hoch;Tief;Schluss", "cp1252"),
        ("Datum;Eröffnung;Hoch;Tief;Schluss", "utf-8"),
        ("Fecha;Apertura;Máximo;Mínimo;Cierre", "cp1252"),
        ("日期;开盘;最高;最低;收盘", "gb18030"),
    ],
)
def test_a_short_header_is_decoded_above_any_number_of_rows(header, encoding, rows, title):
    body = sample_prices("ibm").iloc[:rows, :4].to_csv(sep=";", header=False, lineterminator="\r\n")
    assert read_prices(io.BytesIO(f"{title}{header}\r\n{body}".encode(encoding))).shape == (rows, 4)


@pytest.mark.parametrize("columns", [["Open", "High", "Low", "Close", "Volume"], slice(None)])
def test_bars_without_a_header_are_read_where_their_numbers_show_the_order(columns):
    prices = sample_prices("ibm").head(60).loc[:, columns]
    pd.testing.assert_frame_equal(read(prices.to_csv(header=False)), prices, check_index_type=False)
    with pytest.raises(DataError, match="Add a header"):
        read(prices[["Close", "High", "Low", "Open"]].to_csv(header=False))


@pytest.mark.parametrize("header", ["Erﬁffnung,Hoch,Tief", "Kickoff,High,Low", "謕pning,H鰃sta,L鋑sta"])
def test_an_unknown_column_that_may_be_part_of_the_bar_is_named(header):
    rows = "2024-01-30,101,103,100,101.5,0.5\n2024-01-31,102,104,101,102.25,0.75\n"
    with pytest.warns(DataWarning, match="no column for Open") as caught:
        assert "Open" not in read_prices(io.StringIO(f"Date,{header},Close,Änderung\n{rows}"))
    assert header.split(",")[0] in str(caught[0].message)
    assert "Änderung" not in str(caught[0].message)


def test_a_long_file_is_read_like_a_short_one():
    dates = pd.date_range("2024-01-01", periods=12_000, freq="min", name="Date")
    text = pd.DataFrame({"Close": 100 + dates.minute / 64}, dates).to_csv()
    assert list(read(text + "Source: an exchange\n").index) == list(dates)
    with pytest.raises(DataError, match="row 12002"):
        read(text + "2024-02-30 00:00:00,100\n")


@pytest.mark.parametrize(
    ("row", "word"),
    [
        ("16:00,1,103,5\n", "without a date.*row 4"),
        ("Average,1,102,5\n", "without a date.*row 4"),
        ("2024-02-01,102,,5\n", "without a close.*2024-02-01"),
        ("2024-02-01,0.24 Dividend\n", "without a close.*2024-02-01"),
        ("2024-01-31,102,102.25,5\n", "repeat a date.*2024-01-31"),
        ("2024-02-01,102,10", "cut short"),
    ],
)
def test_no_price_is_left_out_without_a_word(row, word):
    with pytest.warns(DataWarning, match=word) as caught:
        prices = read(f"Date,Open,Close,Volume\n2024-01-30,101,101.5,5\n2024-01-31,102,102.25,5\n{row}")
    assert closes(prices) == {"2024-01-30": 101.5, "2024-01-31": 102.25}
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("Date,Close\n", "no rows"),
        ("<html><body>Too many requests</body></html>", "No table"),
        ("Date,Close\n2024-01-30,1\0\n", "neither text"),
        ("Open,Close\n1,2\n2,3", "No dates"),
        ("Date,Open,High,Low\n2024-01-30,1,2,1", "No column of closes.*--column"),
        ("Date,Volume\n2024-01-30,1", "No column of closes"),
        ("Date,Close,Close.1\n2024-01-30,1,2", "Two different columns are named 'Close'"),
        ("Date,Close,Close\n2024-01-30,1,2", "Two different columns"),
        ("Date,Close\n2024-01-30,10\n2024-01-30,11", "two different closes for 2024-01-30"),
        ("Date,Close\n2024-01-30,10\n2024-02-30,11", "'2024-02-30' in row 3"),
        ("Date,Close\n13/01/2024,10\n01/14/2024,11", "not a date in the column's format"),
        ("Date,Close\nJan 22,10\nJan 23,11\nJan 24,12", "no year"),
        ("Date,Close\n2024-01-30,10\n2024-01-31,1O.5", "'1O.5' in row 3"),
        ("Date;Close\n2024-01-30;10.5\n2024-01-31;10,5", "both decimal points and decimal commas"),
        ("Date,Close\n2024-01-30,1,010.5\n2024-01-31,1,011.5", "Row 2 has more cells"),
        ('Date,Close,Note\n2024-01-29,10,"a\n2024-01-30,10,b"\n2024-01-31,11,c\n', "quote in row 2"),
        ("Ticker,Date,Close\nACME,2024-01-30,1,010.5", "Row 2 has more cells"),
        ("Date Close Adj Close\n2024-01-30 09:30 1 2", "No table"),
        ("Date SPY TLT\n2024-01-29 490 95\n2024-01-30  96\n2024-01-31 491 97", "Row 3 has 2 of the header's 3 cells"),
        ("Date,Close\n2024-01-30,10\n2024-01-31,10\n\nDate,Dividend\n2023-12-15,0.5", "Row 5 starts another table"),
        ("Date,A,B\n2024-01-29,10,20\n2024-01-30,10,20\nDate,B,A\n2024-01-31,20,10", "'B' under 'A'"),
        ("Date,Close\n2024-01-30,inf", "infinite"),
        ("Date,SPY,TLT\n2024-01-30,490,95", "2 price series.*read_many"),
    ],
)
def test_an_unusable_file_names_the_cause(text, cause):
    with pytest.raises(DataError, match=cause):
        read(text)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(DataError, match=path.name):
            read_prices(path)


def test_files_past_the_limit_are_refused_unread(tmp_path, monkeypatch):
    assert cells.MAX_BYTES > 10 * 366 * 24 * 60 * 150
    monkeypatch.setattr(cells, "MAX_BYTES", 50_000)
    packed, stream = io.BytesIO(), io.BytesIO(bytes(50_001))
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(50_001))
    (tmp_path / "large.csv").write_bytes(bytes(50_001))
    monkeypatch.setattr(cells, "from_bytes", None)
    for source in (tmp_path / "large.csv", stream, io.StringIO("x" * 50_001), io.BytesIO(packed.getvalue())):
        with pytest.raises(DataError, match="limit"):
            read_prices(source)


def test_a_workbook_with_a_cover_sheet_and_times_in_their_own_column():
    rows = [[datetime.datetime(2024, 1, 30), datetime.time(hour, 30), 100 + hour] for hour in (9, 10)]
    prices = read_prices(workbook(About=[["Made by a terminal"]], Data=[["ACME"], [], ["Date", "Time", "Last"], *rows]))
    assert closes(prices) == {"2024-01-30 09:30:00": 109, "2024-01-30 10:30:00": 110}


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    rows = [[datetime.datetime(2024, 11, 1), 10], [datetime.datetime(2024, 12, 1), 10.1], ["15/01/2024", 10.2]]
    with pytest.raises(DataError, match="swapped"):
        read_prices(workbook(Data=[["Date", "Close"], *rows]))


TWO_TICKERS = {
    "wide": "Date,NAV,LOW\n2024-01-30,10,\n2024-01-31,11,21",
    "wide under a title": "Symbol,NAV,Period,Daily,Price,Last\n\nDate,NAV,LOW\n2024-01-30,10,\n2024-01-31,11,21",
    "long": "date,symbol,close\n2024-01-30,NAV,10\n2024-01-31,LOW,21\n2024-01-31,NAV,11",
    "long by any name": "fund,date,close\nNAV,2024-01-30,10\nLOW,2024-01-31,21\nNAV,2024-01-31,11",
    "long in capitals": "TIC,DATE,PRC,RET\nNAV,20240130,10,0\nNAV,20240131,11,0.1\nLOW,20240131,21,0",
    "tickers written once": "Ticker,Date,Close\nNAV,2024-01-30,10\n,2024-01-31,11\nLOW,2024-01-31,21",
    "by field": "Price,Close,Close\nTicker,NAV,LOW\nDate,,\n2024-01-30,10,\n2024-01-31,11,21",
    "a blank corner": ",Close,Close\nTicker,NAV,LOW\n2024-01-30,10,\n2024-01-31,11,21",
    "by ticker": "Ticker,NAV,NAV,LOW,LOW\nPrice,Open,Close,Open,Close\n2024-01-30,9,10,,\n2024-01-31,9,11,9,21",
    "closes of a download": "Ticker,NAV,LOW\nDate,,\n2024-01-30,10,\n2024-01-31,11,21",
    "joined names": "Date,Close_NAV,Close_LOW\n2024-01-30,10,\n2024-01-31,11,21",
    "tickers in brackets": "Date,Close (NAV),Close (LOW)\n2024-01-30,10,\n2024-01-31,11,21",
    "a terminal's fields": ",NAV,LOW\n,Last Price,Last Price\nDates,PX_LAST,PX_LAST\n1/30/2024,10,\n1/31/2024,11,21",
    "side by side": "NAV,,,LOW,\nDate,PX_LAST,,Date,PX_LAST\n2024-01-30,10,,2024-01-31,21\n2024-01-31,11,,,",
}


@pytest.mark.parametrize("text", TWO_TICKERS.values(), ids=TWO_TICKERS)
def test_many_tickers(text):
    found = [(ticker, closes(prices)) for ticker, prices in read_many(io.StringIO(text)).items()]
    assert found == [("NAV", {"2024-01-30": 10, "2024-01-31": 11}), ("LOW", {"2024-01-31": 21})]
    assert closes(read(text, column="low")) == {"2024-01-31": 21}


def test_tickers_in_digits_keep_their_zeros():
    wide, long = (
        "Date,000001,600519\n20240130,10,20\n20240131,11,21",
        "code,date,close\n000001,20240130,1\n600519,20240130,2",
    )
    assert list(read_many(io.StringIO(wide))) == list(read_many(io.StringIO(long))) == ["000001", "600519"]


def test_a_sheet_for_each_ticker():
    sheets = {name: [["Date", "Close"], ["2024-01-30", close]] for name, close in [("SPY", 490), ("TLT", 95)]}
    assert list(read_many(workbook(**sheets))) == ["SPY", "TLT"]
    assert closes(read_prices(workbook(**sheets), column="TLT")) == {"2024-01-30": 95}


def test_column_chooses_the_closes():
    text = "Date,Bid,Ask,Close,Adj Close\n2024-01-30,1,2,3,4"
    assert read(text, column="ask").to_dict("list") == read(text, column="Ask").to_dict("list") == {"Close": [2]}
    assert read(text, column="Close").to_dict("list") == {"Close": [3]}
    with pytest.raises(DataError, match="no column, ticker or sheet named 'Mid'"):
        read(text, column="Mid")


def test_one_bad_file_or_ticker_does_not_lose_the_others(tmp_path):
    (tmp_path / "a.csv").write_text("Date,Close\n2024-01-30,10")
    (tmp_path / "b.csv").write_text("")
    (tmp_path / "c.tsv").write_text("Date\tX\tY\n2024-01-29\t1\t1\n2024-01-30\t1\t1\n2024-01-31\t1x1\t2")
    (tmp_path / "notes.md").write_text("Not prices")
    with pytest.warns(DataWarning, match="b was not read.*X was not read"):
        found = read_many(tmp_path)
    assert list(found) == ["a", "b", "X", "Y"]
    assert [isinstance(prices, DataError) for prices in found.values()] == [False, True, True, False]


FACTORS = "Made from a database\n\n,Mkt-RF,SMB,RF\n" + "".join(
    f"2020{month:02}, {(-1) ** month * 2:.2f}, {(-1) ** month:.2f}, 0.10\n" for month in range(1, 13)
)


def test_returns_are_refused_as_prices_and_compounded_when_named():
    text = FACTORS + "\n Annual Factors \n,Mkt-RF,SMB,RF\n  2020, 23.67, 13.07, 0.44\n"
    with pytest.raises(DataError, match="values='percent'"):
        read_many(io.StringIO(text))
    with pytest.raises(DataError, match=r"loses everything.*values="):
        read(text, values="returns", column="Mkt-RF")
    with pytest.warns(DataWarning, match="'Annual Factors' was left out"):
        market = read_many(io.StringIO(text), values="percent")["Mkt-RF"]["Close"]
    assert list(market.index) == list(pd.date_range("2020-01-01", periods=12, freq="MS"))
    assert market.iloc[[0, 1, -1]].tolist() == pytest.approx([98, 98 * 1.02, 100 * (0.98 * 1.02) ** 6])
    assert read(FACTORS, values="levels", column="SMB")["Close"].tolist() == [-1, 1] * 6
    with pytest.raises(DataError, match="over 25% a bar"):
        read("Date,Close\n2024-01-30,101.5", values="percent")
    with pytest.raises(DataError, match="one of prices, returns"):
        read(text, values="log")


def test_a_stock_of_a_long_table_is_picked_by_its_code_or_its_name():
    text = "PERMNO,date,COMNAM,PRC,RET\n101,20240130,ACME,10,0.02\n202,20240130,ZED CO,30,0.05\n"
    assert closes(read(text, column="202")) == closes(read(text, column="Zed Co")) == {"2024-01-30": 30}
    assert closes(read(text, column="ACME", values="returns")) == {"2024-01-30": 102}


@pytest.mark.parametrize(
    ("header", "encoding"), [("日付,始値,終値", "shift_jis"), ("Дата,Откр,Цена", "cp1251"), ("날짜,시가,종가", "cp949")]
)
def test_another_code_page_is_asked_for_and_its_garbled_names_are_no_tickers(header, encoding):
    content = f"{header}\n2024-01-30,101,101.5\n2024-01-31,102,102.25".encode(encoding)
    with pytest.raises(DataError, match="encoding="):
        read_many(io.BytesIO(content))
    assert list(read_prices(io.BytesIO(content), encoding=encoding)) == ["Open", "Close"]
    for wrong in ("utf-8", "no such page"):
        with pytest.raises(DataError, match="cannot be read as"):
            read_prices(io.BytesIO(content), encoding=wrong)


@pytest.mark.parametrize("name", ["Foë Tôné-Seçtâdé", "Ö", "ÄÖÜ§¶±©", "贵州茅台"])
def test_valid_utf8_is_utf8(name):
    assert list(read_many(io.BytesIO(f"Date,{name},SPY\n2024-01-30,10,20".encode()))) == [name, "SPY"]


def test_faults_outside_the_dates_asked_for_do_not_matter():
    text = "Date,Close\n2001-01-04,10\n2001-01-04,11\n2001-01-05,10\n2001-01-05,12\n2002-12-31,90\n2003-01-02,9O"
    with pytest.raises(DataError, match="clash: 2, up to 2001-01-05"):
        read(text, end="2002")
    assert closes(read(text, start=2002, end="2002")) == {"2002-12-31": 90}
    with pytest.raises(DataError, match="run from 2001-01-04 to 2003-01-02"):
        read(text, start=datetime.date(2010, 1, 1))


def test_a_split_that_is_stated_on_reading_raises_no_warning():
    assert read("Date,Close\n2024-06-07,1200\n2024-06-10,121", splits={"2024-06-10": 10})["Close"].tolist() == [
        120,
        121,
    ]


def test_every_workbook_in_a_folder_is_read_or_named(tmp_path):
    book = openpyxl.Workbook()
    book.epoch = datetime.datetime(1904, 1, 1)
    for row in (["Date", "Close"], [43859, 20_000], [43860, 20_001]):
        book.active.append(row)
    book.save(tmp_path / "mac.xlsm")
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "stray.xlsx")
    (tmp_path / "old.xls").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    with pytest.warns(DataWarning, match="old was not read.*Save it as xlsx.*stray was not read.*row 1,048,576"):
        assert closes(read_many(tmp_path)["mac"]) == {"2024-01-30": 20_000, "2024-01-31": 20_001}


@pytest.mark.parametrize("levels", [["Price", "Ticker"], [None, None]])
@pytest.mark.parametrize("corner", [0, 2])
def test_a_download_saved_as_a_workbook_keeps_every_ticker(levels, corner):
    basket = {name.upper(): sample_prices(name)["2005-01":"2005-02"] for name in ("goog", "ibm")}
    download = pd.concat(basket, axis=1).swaplevel(axis=1).sort_index(axis=1).rename_axis(columns=levels)
    file = io.BytesIO()
    download.to_excel(file, startrow=corner, startcol=corner)
    found = read_many(io.BytesIO(file.getvalue()))
    assert list(found) == list(basket)
    for ticker, prices in basket.items():
        pd.testing.assert_frame_equal(found[ticker], prices, check_index_type=False)


@pytest.mark.parametrize(
    "header", ["Date,SPY,Date,TLT", "Date1,SPY,date2,TLT", ",SPY,,TLT", "SPY Date,SPY Close,TLT Date,TLT Close"]
)
def test_histories_side_by_side_keep_their_own_dates(header):
    text = f"{header}\n2024-01-29,490,2024-01-30,95\n2024-01-30,491,2024-01-31,96"
    frames = [pd.read_csv(io.StringIO(text)), pd.read_csv(io.StringIO(text), index_col=0, parse_dates=True)]
    for found in (read_many(io.StringIO(text)), *map(split_tickers, frames)):
        assert closes(found["SPY"]) == {"2024-01-29": 490, "2024-01-30": 491}
        assert closes(found["TLT"]) == {"2024-01-30": 95, "2024-01-31": 96}


def test_other_dates_in_a_row_do_not_date_its_close():
    assert closes(read("Date,Strike,Expiry Date,Close\n2024-01-30,90,2024-03-15,10")) == {"2024-01-30": 10}


@pytest.mark.parametrize("header", ["Stock,Bond,Cash", "index,fund,gold", "Gold Price,Silver Price,Bitcoin"])
def test_a_wide_table_loses_no_column_to_its_name(header):
    text = f"Date,{header}\n2024-01-30,10.5,20.5,30.5\n2024-01-31,10.6,20.6,30.6"
    assert list(read_many(io.StringIO(text))) == header.split(",")
    assert list(split_tickers(pd.read_csv(io.StringIO(text)))) == header.split(",")
    assert closes(read(text, column=header.split(",")[1])) == {"2024-01-30": 20.5, "2024-01-31": 20.6}


@pytest.mark.parametrize("header", ["Fund Return,Index Return", "Value,Momentum", "Return (SPY),Return (TLT)"])
def test_every_column_of_a_wide_table_of_returns_is_a_history(header):
    found = read_many(io.StringIO(f"Date,{header}\n2024-01-30,1,2\n2024-01-31,-1,-2"), values="percent")
    assert {name: prices["Close"].iloc[0] for name, prices in found.items()} == dict(zip(header.split(","), [101, 102]))


def test_a_percent_sign_is_never_off_by_a_hundred():
    with pytest.raises(DataError, match=r"percent signs.*values='percent'"):
        read("Date,Bills\n2024-01-30,0.15%\n2024-01-31,-0.05%", values="returns")
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["Date", "Held", "Quoted", None, "Plain"], ["2024-01-30", 0.02, 2, None, 2]):
        book.active.append(row)
    book.active["B2"].number_format, book.active["C2"].number_format = "0.00%", '0.00"%"'
    book.save(file)
    found = read_many(io.BytesIO(file.getvalue()), values="percent")
    assert [prices["Close"].item() for prices in found.values()] == [102, 102, 102]
    assert read_prices(io.BytesIO(file.getvalue()), values="returns", column="Held")["Close"].item() == 102


@pytest.mark.parametrize("form", ["{}.{}", "{}0{}", "{1}T{0}", "{}-S{}", "{}-W0{}"])
def test_quarters_and_weeks_are_not_taken_for_months(form):
    periods = [(2023, 1), (2023, 2), (2023, 3), (2023, 4), (2024, 1)]
    with pytest.raises(DataError, match=r"2024Q1|not a date|No table"):
        read("Date,Close\n" + "".join(f"{form.format(*period)},10\n" for period in periods))


@pytest.mark.parametrize("options", [{}, {"date_format": "%m/%d/%y"}])
def test_two_digit_years_get_their_century_or_are_refused(options):
    assert closes(read("Date,Close\n12/31/62,10", **options)) == {"1962-12-31": 10}
    year = datetime.date.today().year - 99
    rows = [f"12/30/{year % 100},10", f"12/31/{year % 100},10", f"01/13/{(year + 1) % 100},10"]
    for ordered in (rows, rows[::-1]):
        with pytest.raises(DataError, match=f"or {year}. Write the years with four digits"):
            read("\n".join(["Date,Close", *ordered]), **options)


@pytest.mark.parametrize("options", [{}, {"date_format": "%Y-%m-%d %H:%M%z"}])
def test_a_format_with_an_offset_keeps_the_local_day(options):
    text = "Date,Close\n2024-01-30 00:00+0100,10\n2024-01-31 00:00+0100,10.1\n"
    assert closes(read(text, **options)) == {"2024-01-30": 10, "2024-01-31": 10.1}
    assert str(read(text + "2024-01-31 01:00+0100,10\n", **options).index[-1]) == "2024-01-31 01:00:00+01:00"


def test_rows_without_a_ticker_go_by_their_code():
    text = "PERMNO,date,TICKER,PRC\n101,20240129,ACME,10\n202,20240130,,30\n202,20240131,ZED,31\n"
    assert list(read_many(io.StringIO(text))) == ["101", "202"]
    assert closes(read(text, column="ACME")) == {"2024-01-29": 10}
    assert closes(read(text, column="ZED")) == {"2024-01-30": 30, "2024-01-31": 31}


@pytest.mark.parametrize("options", [{"start": "01.02.2024"}, {"end": "1/2/24"}, {"splits": {"01/02/2024": 2}}])
def test_an_ambiguous_date_in_an_option_is_refused(options):
    text = "Date,Close\n01.01.2024,10\n15.01.2024,10\n01.02.2024,10"
    with pytest.raises(DataError, match="day or its month first"):
        read(text, dayfirst=True, **options)
    assert len(read(text, start="15.01.2024")) == 2


@pytest.mark.parametrize("level", ["Ticker", None])
def test_a_long_table_whose_dates_are_merged_cells_loses_no_row(tmp_path, level):
    days = pd.bdate_range("2024-01-02", periods=30, name="Date")
    closes = pd.DataFrame({"IBM": 150.5 + np.arange(30) % 7, "SPY": 470.5 + np.arange(30) % 5}, days)
    closes.iloc[4, 0] = np.nan  # the row that holds this date has no price
    closes.rename_axis(columns=level).stack().rename("Close").to_excel(tmp_path / "long.xlsx")
    found = read_many(tmp_path / "long.xlsx")
    assert {name: one["Close"].to_dict() for name, one in found.items()} == {
        name: one.dropna().to_dict() for name, one in closes.items()
    }


def test_am_and_pm_in_a_column_of_their_own_are_not_ignored():
    rows = ["2024-01-02,11:00,AM,10.1", "2024-01-02,1:00,PM,10.2", "2024-01-03,11:00,AM,10.3"]
    with pytest.raises(DataError, match="AM and PM"):
        read("\n".join(["Date,Time,Half,Close", *rows]))
    joined = read("\n".join(["Date,Time,Close", *rows]).replace("00,", "00 "))
    assert joined.index.hour.tolist() == [11, 13, 11]


def test_a_ticker_in_another_case_is_the_same_unless_both_have_a_close_on_one_date():
    rows = ["02,ibm,10.1", "03,IBM,10.2", "04,IBM,10.3", "02,BCpC,20.1", "03,BCpC,20.2", "02,BCPC,30.1", "03,BCPC,30.2"]
    found = read_many(io.StringIO("\n2024-01-".join(["Date,Ticker,Close", *rows])))
    assert {name: closes(one) for name, one in found.items()} == {
        "IBM": {"2024-01-02": 10.1, "2024-01-03": 10.2, "2024-01-04": 10.3},
        "BCpC": {"2024-01-02": 20.1, "2024-01-03": 20.2},
        "BCPC": {"2024-01-02": 30.1, "2024-01-03": 30.2},
    }
