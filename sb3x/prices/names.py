"""What vendors, libraries and spreadsheets call their columns. Earlier names are preferred."""

import functools
import re
import unicodedata
from collections.abc import Sequence

DATES = (
    *("date", "datetime", "dates", "datum", "fecha", "tradedate", "tradingdate", "datadate"),
    *("dlycaldt", "caldt", "observationdate", "asofdate", "dtyyyymmdd", "timestamp", "opentime"),
    *("data", "day", "tag", "jour", "time", "unix", "month", "period", "日期", "日付", "дата"),
)
TIMES = ("time", "zeit", "uhrzeit", "heure", "hora")
TICKERS = (
    *("ticker", "tickers", "tic", "symbol", "symbols", "sym", "symbole", "asset", "instrument"),
    *("security", "stock", "pair", "code", "tscode", "ric", "permno", "isin", "wkn", "cusip"),
    *("name", "company", "assetid", "secid", "id", "variable"),
)
ADJUSTED_CLOSES = (
    *("adjclose", "adjustedclose", "closeadj", "closeadjusted", "adjusted", "adjcloseprice"),
    *("adjustedcloseprice", "adjustedclosingprice", "adjprice", "adjustedprice", "adjprc"),
)
CLOSES = (
    *ADJUSTED_CLOSES,
    *("close", "closelast", "closeprice", "closingprice", "closing", "pxlast", "lastprice"),
    *("dlyprc", "prccd", "schlusskurs", "schluss", "zuletzt", "cloture", "dernier"),
    *("cierre", "ultimo", "chiusura", "fechamento", "zamkniecie", "收盘", "終値"),
)
# These could as well be tickers, so they count only among other fields.
PRICES = (
    *CLOSES,
    *("prc", "last", "price", "settle", "nav", "kurs", "preis", "cours", "prix", "slot", "value"),
)
FIELDS = frozenset(
    (
        *PRICES,
        *("open", "high", "low", "volume", "vol", "vwap", "change", "dividends", "stocksplits"),
        *("capitalgains", "adjopen", "adjhigh", "adjlow", "adjvolume", "openint", "pxopen"),
        *("pxhigh", "pxlow", "pxvolume", "eroffnung", "erster", "hoch", "tief", "volumen"),
        *("ouverture", "ouv", "plushaut", "plusbas", "apertura", "maximo", "minimo"),
        *("otwarcie", "wolumen", "massimo", "abertura", "开盘", "成交量", "始値", "出来高"),
    )
)
# CRSP's and Compustat's prices, and what they are divided by to adjust them for splits.
RAW_PRICES = ("prc", "dlyprc", "prccd")
SPLIT_FACTORS = ("cfacpr", "dlycumfacpr", "ajexdi")
ROW_NUMBERS = ("", "unnamed0", "unnamed01", "index", "level0", "row", "no", "nr", "id")


@functools.lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`Adj. Close**`, `<CLOSE>`, `4. close` and `Clôture (EUR)`, bare and in lower case."""
    bare = re.sub(r"^\d\. |(?<=\w)\s*[(\[].*[)\]]$", "", name)
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", bare))).casefold()


def unwrap(name: str) -> str:
    """`="0700"` is how a CSV file makes Excel keep a leading zero."""
    return re.sub(r'^="(.*)"$', r"\1", name)


def find(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The positions of the names that are among `wanted`, the most wanted first."""
    keys = [fold(name) for name in names]
    return sorted(
        (position for position, key in enumerate(keys) if key in wanted),
        key=lambda position: wanted.index(keys[position]),
    )
