"""What columns and months are called in the main languages of markets."""

import re
import unicodedata
from functools import lru_cache

# Within a role, earlier names win: a file with both "Close" and "Last" is read by its "Close".
_COLUMNS = {
    "Date": """date, datetime, trade date, trading date, trading day, timestamp, date time utc, open time, time open,
        gmt time, local time, dates, observation date, as of date, effective date, exchange date, nav date,
        price date, datadate, dlycaldt, ts event, unix, unix timestamp, epoch, datum, handelstag, zeitstempel, fecha,
        data, dato, tarih, tanggal, ngày, séance, дата, 日期, 交易日期, 日付, 年月日, 날짜, 일자, period, dt""",
    "Time": """time, time utc, hour, uhrzeit, zeit, heure, hora, ora, tijd, tid, czas, saat, время,
        时间, 時間, 時刻, 시간""",
    "Year": "year, jahr, année, año, ano, anno, 年",
    "Month": "month, mon, monat, mois, mes, mese, 月",
    "Day": "day, tag, jour, día, giorno, 日",
    "Ticker": """ticker, symbol, ts code, tic, ric, code, stock code, secid, permno, isin, instrument, security,
        stock, asset, pair, wkn, symbole, símbolo, código, ativo, тикер, 股票代码, 证券代码, 代码, コード, 종목코드""",
    "Open": """open, opening, first, eröffnung, eröffnungskurs, erster, erster kurs, start, ouverture, ouv, premier,
        apertura, abertura, openingskoers, otwarcie, öppning, öppningskurs, açılış, pembukaan, mở, открытие, откр,
        开盘, 开盘价, 開盤, 開盤價, 始値, 시가""",
    "High": """high, highest, max, maximum, hoch, tageshoch, höchst, höchstkurs, plus haut, haut, máximo, máxima, máx,
        massimo, hoog, hoogste, najwyższy, högsta, yüksek, tertinggi, cao, максимум, макс, 最高, 最高价, 最高價, 高,
        高値, 고가""",
    "Low": """low, lowest, min, minimum, tief, tagestief, tiefst, tiefstkurs, plus bas, bas, mínimo, mínima, laag,
        laagste, najniższy, lägsta, düşük, terendah, thấp, минимум, мин, 最低, 最低价, 最低價, 低, 安値, 저가""",
    "Close": """close, closing, close last, schluss, schlusskurs, clôture, fermeture, cierre, fechamento, fecho,
        chiusura, slot, slotkoers, zamknięcie, stängning, stängningskurs, slutkurs, kapanış, закрытие, 收盘, 收盘价,
        收盤, 收盤價, 收市, 終値, 종가, settle, settlement, last, last trade, latest, trdprc 1, ltp, letzter, zuletzt,
        dernier, último, laatste, ostatnio, senaste, şimdi, son, terakhir, lần cuối, p, price, prc, kurs, preis, cours,
        prix, precio, preço, prezzo, koers, цена, 价格, nav, 单位净值, value, level""",
    "Adj Close": """adj close, adjusted close, close adj, close adjusted, adjusted, adj, adjusted closing,
        bereinigter schlusskurs, adj schluss, adj schlusskurs, clôture ajustée, clôture ajusté, cierre ajustado,
        fechamento ajustado, chiusura aggiustata, 复权收盘价, 调整后收盘价, 調整後終値, 수정종가""",
    "Return": "return, returns, ret, total return, dlyret, mthret, rendite, rendement, retorno, 收益率",
    "Volume": """volume, vol, total volume, shares traded, total traded quantity, no of shares, number of shares,
        tickvol, tick volume, volumen, stücke, stück, volumi, wolumen, volym, hacim, hac, kl, объём,
        成交量, 交易量, 成交股數, 出来高, 거래량""",
}
# Words that may stand beside a name without changing it, as in "Closing Price", "PX_LAST" or "Cours de clôture".
_FILLER = re.compile(
    r"price$|\b(price|px|index|value|cours|kurs|precio|preco|prezzo|цена|de|di|d|in|usd|eur|gbp|chf|jpy)\b"
)

_MONTHS = """
    january januar jänner janvier enero janeiro gennaio januari styczeń stycznia ocak январь января
    february februar février fév febrero fevereiro febbraio februari luty lutego şubat февраль февраля
    march märz maerz mrz mars marzo março maart mrt marzec marca mart март марта
    april avril abril aprile kwiecień kwietnia nisan апрель апреля
    may mai mayo maio maggio mei maj maja mayıs май мая
    june juni juin junio junho giugno czerwiec czerwca haziran июнь июня
    july juli juillet julio julho luglio lipiec lipca temmuz июль июля
    august août agosto augustus augusti sierpień sierpnia ağustos август августа
    september septembre septiembre setembro settembre wrzesień września eylül сентябрь сентября
    october oktober octobre octubre outubro ottobre październik października ekim октябрь октября
    november novembre noviembre novembro listopad listopada kasım ноябрь ноября
    december dezember décembre diciembre dezembro dicembre grudzień grudnia aralık декабрь декабря
"""
_BESIDE_DATES = """monday tuesday wednesday thursday friday saturday sunday montag dienstag mittwoch donnerstag freitag
    samstag sonntag lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes miércoles jueves viernes sábado
    domingo st nd rd th er of de del at г 年 月 日 년 월 일"""


def plain(text: object) -> str:
    """Lower case, without accents."""
    letters = unicodedata.normalize("NFKD", str(text).casefold().replace("ı", "i"))
    return unicodedata.normalize("NFC", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


_ROLES = {
    _squeezed(plain(name)): (role, rank)
    for role, names in _COLUMNS.items()
    for rank, name in enumerate(names.split(","))
}


@lru_cache(maxsize=4096)
def role_of(name: str) -> tuple[str | None, float]:
    """A column's role, if its name is known, and how far down the list of that role's names it stands."""
    whole = re.sub(r"^\d+[a-z]?\. ", "", plain(name[:100]).strip()).replace("_", " ")
    bare = re.sub(r"[(\[].*?[)\]]|(?<=^volume) \w{3,4}$", "", whole)  # Without a unit: Close (USD), Volume BTC.
    latin = re.sub("[一-鿿]", "", bare)  # Bilingual names, such as 收盘Close.
    for doubt, spelling in enumerate((whole, _FILLER.sub("", whole), bare, _FILLER.sub("", bare), latin)):
        if known := _ROLES.get(_squeezed(spelling)):
            return known[0], known[1] + doubt / 5
    return None, 0


@lru_cache(maxsize=4096)
def month_of(word: str) -> int | None:
    """The month that a plain word names or abbreviates; 0 for a weekday or the like; None if it is unknown."""
    lines = enumerate(plain(_MONTHS).strip().splitlines(), 1)
    months = [month for month, names in lines if len(word) >= 3 and f" {word}" in f" {names}"]
    if len(months) == 1:
        return months[0]
    return 0 if any(other.startswith(word) for other in plain(_BESIDE_DATES).split()) else None
