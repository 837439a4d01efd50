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
KEYS = (*DATES, *TICKERS)
ADJUSTED_CLOSES = (
    *("adjclose", "adjustedclose", "closeadj", "closeadjusted", "adjusted", "adjcloseprice"),
    *("adjustedcloseprice", "adjustedclosingprice", "adjprice", "adjustedprice", "adjprc"),
    "adjustmentclose",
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
    *("priceusd", "closeusd", "prices"),
)
RETURNS = ("totalreturn", "return", "returns", "ret", "dlyret", "logreturn", "pctchg", "change")
# A price is multiplied by the first kind of factor. CRSP's and Compustat's divide their RAW_PRICES.
FACTORS = ("adjfactor", "adjustfactor", "adjustmentfactor", "cumadjfactor", "factor", "复权因子")
DIVISORS = ("cfacpr", "dlycumfacpr", "ajexdi")
RAW_PRICES = ("prc", "dlyprc", "prccd")
FIELDS = {
    *(*PRICES, *FACTORS),
    *("open", "high", "low", "volume", "vol", "vwap", "change", "dividends", "stocksplits"),
    *("capitalgains", "adjopen", "adjhigh", "adjlow", "adjvolume", "openint", "pxopen"),
    *("pxhigh", "pxlow", "pxvolume", "eroffnung", "erster", "hoch", "tief", "volumen"),
    *("ouverture", "ouv", "plushaut", "plusbas", "apertura", "maximo", "minimo"),
    *("otwarcie", "wolumen", "massimo", "abertura", "开盘", "成交量", "始値", "出来高"),
}
# Parts of the names of fields that measure an asset's size or trade, and that no ticker has.
SIZES = re.compile("volume|marketcap|mktcap|^mcap|supply|outstanding|turnover|netassets|^aum$")
ROW_NUMBERS = ("", "unnamed0", "unnamed01", "index", "level0", "row", "no", "nr", "id")


@functools.lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`Adj. Close**`, `<CLOSE>`, `4. close` and `Clôture (EUR)`, bare and in lower case."""
    bare = re.sub(r"^\d\. |(?<=\w)\s*[(\[].*[)\]]$", "", name)
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", bare))).casefold()


def asset_key(name: str) -> str:
    """The same for `aapl`, `AAPL` and `AAPL.`."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def unwrap(name: str) -> str:
    """`="0700"` is how a CSV file makes Excel keep a leading zero."""
    return re.sub(r'^="(.*)"$', r"\1", name)


def find(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The positions of the names that are among `wanted`, the most wanted first."""
    keys = enumerate(map(fold, names))
    return [at for _, at in sorted((wanted.index(key), at) for at, key in keys if key in wanted)]
