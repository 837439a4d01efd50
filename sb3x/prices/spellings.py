"""The readings of one written date. A column of them decides between the readings."""

import datetime as dt
import functools
import re

from dateutil import parser  # type: ignore[import-untyped, unused-ignore]

from sb3x.prices.names import fold

_ZONES = {"EST": -5, "EDT": -4, "CET": 1, "CEST": 2, "BST": 1, "JST": 9}
# How each month's name starts in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH = re.compile(
    "(jan|ene|gen)|(feb|fev)|(mar|mrz|maer|mrt)|(apr|avr|abr)|(may|mai|mag|mei)|(jun|juin|giu)"
    "|(jul|juil|lug)|(aug|aou|ago)|(sep|set)|(oct|okt|ott|out)|(nov)|(dec|dez|dic)"
)
_WORD, _GAP = r"[^\W\d_]{3,10}\.?", r"(?:[-/.,\s年月년월]{1,3}|\sde\s)"
# dateutil finds a date in any number, so this tells dates from prices. A weekday may lead.
_DATE = re.compile(
    rf"""'?(?:[^\W\d_]{{2,10}}(?:-feira)?\.?,?\s+)??
    (?: (?P<numbers> \d{{1,4}}{_GAP}\d\d?{_GAP}\d{{1,4}} | \d{{4}}[-/]\d\d? | \d\d?[-/]\d{{4}}
          | (?:1[89]|2[01])\d\d(?:\d{{4}}|0[1-9]|1[0-2]) ) [.日일]?
      | (?P<words> \d{{1,4}}(?:st|nd|rd|th|er)?{_GAP}?{_WORD}{_GAP}?\d{{1,4}}
          | {_WORD}{_GAP}?\d\d?(?:st|nd|rd|th)?{_GAP}\d{{2,4}} | {_WORD}{_GAP}\d{{4}} ) )
    (?: (?:T|,?\s+|_) (?P<clock> \d\d?[:.h]?\d[\d:.,]*[\sa-z.]*(?:[-+][\d:]+)? )
        (?:\s*[(\[].*)? )?""",
    re.VERBOSE | re.IGNORECASE,
)
_EPOCH = dt.datetime(1970, 1, 1)
Days = list[dt.date | None]
"""With the month, the day and the year first. Most spellings make all three equal."""


class _Languages(parser.parserinfo):
    JUMP = [*parser.parserinfo.JUMP, "de", "er", "uhr"]  # noqa: RUF012

    def month(self, name: str) -> int | None:
        return match.lastindex if (match := _MONTH.match(fold(name))) else None

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified or year > 99 else year + (2000 if year < 50 else 1900)


_LANGUAGES = _Languages()


def looks_like_date(text: str) -> bool:
    """Whether it has the shape of one, like 2021-02-30. Excel's day counts look like prices."""
    if match := _DATE.fullmatch(text):
        return not match["words"] or any(map(_LANGUAGES.month, re.findall(_WORD, match["words"])))
    return bool(re.fullmatch(r"1\d{9}(\d{3}){0,3}", text))


def readings(text: str, date_format: str | None = None) -> tuple[Days, dt.time]:
    try:
        if date_format or not (match := _DATE.fullmatch(text)):
            moment = dt.datetime.strptime(text, date_format) if date_format else _counted(text)
            return [moment] * 3, moment.timetz()
        days: Days = [_parse(match["words"])] * 3 if match["words"] else _orders(match["numbers"])
        return days, _clock(match["clock"].upper()) if match["clock"] else dt.time()
    except (ValueError, OverflowError, re.error):
        return [None] * 3, dt.time()


def _parse(text: str) -> dt.datetime:
    def zone(name: str | None, offset: int | None) -> int | None:
        return 3600 * _ZONES[name] if offset is None and name in _ZONES else offset

    return parser.parse(text, _LANGUAGES, default=dt.datetime.min, tzinfos=zone)


@functools.lru_cache(maxsize=2**12)
def _clock(text: str) -> dt.time:
    text = re.sub(r"(?:GMT|UTC)\s*(?=[-+])", "", text)  # dateutil would turn the sign around.
    text = re.sub(r"^\d\d?\.\d\d(\.\d\d)?", lambda time: time[0].replace(".", ":"), text)
    return _parse(f"2000-01-01 {text}").timetz()


def _orders(text: str) -> Days:
    """dateutil would swap a day and a month that do not fit, row by row."""
    parts = [text[:4], text[4:6], text[6:] or "1"] if text.isdigit() else re.findall(r"\d+", text)
    a, b, c = parts if len(parts) == 3 else (*sorted(parts, key=len, reverse=True), "1")
    if len(a) == 4:
        return [_day(a, b, c)] * 3
    return [_day(c, a, b), _day(c, b, a), None if "." in text else _day(a, b, c)]


def _day(year: str, month: str, day: str) -> dt.date | None:
    try:
        full_year = _LANGUAGES.convertyear(int(year), century_specified=len(year) != 2)
        return dt.date(full_year, int(month), int(day))
    except ValueError:
        return None


def _counted(text: str) -> dt.datetime:
    """Seconds to nanoseconds since 1970, whose sizes do not overlap; Excel's days; or a year."""
    if match := re.fullmatch(r"(\d{9,19})(?:\.0*)?", text):
        micros = int(match[1]) * 1_000_000 // 1000 ** ((len(match[1]) - 9) // 3)
        if (moment := _EPOCH + dt.timedelta(microseconds=micros)).year < 2200:
            return moment.replace(tzinfo=dt.UTC)
    if 25569 <= (days := float(text.replace(",", "."))) < 80_000:
        return _EPOCH + dt.timedelta(seconds=round((days - 25569) * 86_400))
    if re.fullmatch(r"(1[89]|20)\d\d", text):
        return dt.datetime(int(text), 1, 1)
    raise ValueError(text)
