"""The readings of one written date. A column of them decides between the readings."""

import datetime as dt
import functools
import re
from typing import NamedTuple

from sb3x.prices.names import fold

NONE = -(2**63)
"""NaT, as an integer."""
MINUTE = 60_000_000
DAY = 1440 * MINUTE

# How each month's name starts in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = (
    *("jan|ene|gen", "feb|fev", "mar|mrz|maer|mrt", "apr|avr|abr", "may|mai|mag|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|aou|ago", "sep|set", "oct|okt|ott|out"),
    *("nov", "dec|dez|dic"),
)
_MONTH = re.compile("|".join(f"({starts})" for starts in _MONTHS))
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CET": 1, "CEST": 2, "BST": 1, "JST": 9}
_WORD = r"[^\W\d_]{3,10}\.?"
_GAP = r"(?:[-/.,\s年月년월]{1,3}|\sde\s)"
_DATE = re.compile(
    rf"""'?(?:[^\W\d_]{{2,10}}(?:-feira)?\.?,?\s+)??  # the day of the week
    (?P<day>
        \d{{1,4}}{_GAP}\d{{1,2}}{_GAP}\d{{1,4}}[.日일]?
      | \d{{1,4}}(?:st|nd|rd|th|er)?{_GAP}?{_WORD}{_GAP}?\d{{1,4}}
      | {_WORD}{_GAP}?\d{{1,2}}(?:st|nd|rd|th)?{_GAP}\d{{2,4}}
      | (?:1[89]|2[01])\d{{6}}
      | \d{{4}}[-/]\d\d? | \d\d?[-/]\d{{4}} | {_WORD}{_GAP}\d{{4}}
    )
    (?:(?:T|,?\s+|_)
        (?P<hour>\d\d?)(?:[:.h]|(?=\d\d))(?P<minute>\d\d?)
        (?:[:.]?(?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?)?
        \s*(?P<half>[AP]\.?M\.?)?
        \s*(?P<zone>Z|[A-Z]{{1,3}}T|UTC|Uhr)?
        \s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?
        (?:\s*[(\[].*[)\]])?
    )?""",
    re.VERBOSE | re.IGNORECASE,
)
# Since 1970 in seconds, milliseconds, microseconds or nanoseconds; and Excel's count of days.
_EPOCH = re.compile(r"(\d{9,19})(?:\.0*)?")
_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")
_EXCEL_1970 = 25569
_ORDINAL_1970 = dt.date(1970, 1, 1).toordinal()


class Readings(NamedTuple):
    """Microseconds since 1970 on the local clock, or NONE. Most spellings make all three equal."""

    month_first: int = NONE
    day_first: int = NONE
    year_first: int = NONE
    offset: int = NONE
    """From UTC, in microseconds."""


@functools.lru_cache(maxsize=2**15)
def looks_like_date(text: str) -> bool:
    """Whether it has the shape of one, like 2021-02-30. Excel's day counts look like prices."""
    match = _DATE.fullmatch(text)
    if match is None:
        return bool(re.fullmatch(r"1\d{9}(\d{3}){0,3}", text))
    words = _words(match["day"])
    return not words or any(map(_month, words))


def readings(text: str) -> Readings:
    if match := _DATE.fullmatch(text):
        if (time := _time(match)) is None:
            return Readings()
        first, second, third = (NONE if d is None else d * DAY + time for d in _days(match["day"]))
        return Readings(first, second, third, _offset(match))
    if match := _EPOCH.fullmatch(text):
        # Each unit is told by its size: the four ranges do not overlap from 1973 on.
        thousands = (len(match[1]) - 9) // 3
        moment = int(match[1]) * 1_000_000 // 1000**thousands
        return Readings(moment, moment, moment, 0) if moment < 84_000 * DAY else Readings()
    if _SERIAL.fullmatch(text) and (serial := float(text.replace(",", "."))) >= _EXCEL_1970:
        moment = round((serial - _EXCEL_1970) * 86_400) * 1_000_000
        return Readings(moment, moment, moment)
    if re.fullmatch(r"(1[89]|20)\d\d", text):
        return readings(f"{text}-01")
    return Readings()


def by_format(text: str, date_format: str) -> Readings:
    try:
        stamp = dt.datetime.strptime(text, date_format)
    except (ValueError, re.error):
        return Readings()
    tick, offset = dt.timedelta(microseconds=1), stamp.utcoffset()
    moment = (stamp.replace(tzinfo=None) - dt.datetime(1970, 1, 1)) // tick
    return Readings(moment, moment, moment, NONE if offset is None else offset // tick)


def _words(day: str) -> list[str]:
    return re.findall(r"[^\W\d_]{3,}", day)


def _month(word: str) -> int | None:
    match = _MONTH.match(fold(word))
    return match.lastindex if match else None


@functools.lru_cache(maxsize=1024)
def _days(text: str) -> tuple[int | None, ...]:
    """Days since 1970, with the month, the day and the year first."""
    numbers = re.findall(r"\d+", text)
    if words := _words(text):
        if len(numbers) == 1:
            numbers.insert(0, "1")
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return (_day(year, _month(words[0]) or 0, day),) * 3
    if len(numbers) == 1:
        numbers = [text[:4], text[4:6], text[6:]]
    elif len(numbers) == 2:
        numbers = [*sorted(numbers, key=len, reverse=True), "1"]
    first, second, third = numbers
    if len(first) == 4:
        return (_day(first, second, third),) * 3
    year_first = None if "." in text else _day(first, second, third)
    return _day(third, first, second), _day(third, second, first), year_first


def _day(year: str, month: str | int, day: str) -> int | None:
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
    try:
        date = dt.date(century + int(year), int(month), int(day))
    except ValueError:
        return None
    return date.toordinal() - _ORDINAL_1970 if date.year >= 1000 else None


def _time(match: re.Match[str]) -> int | None:
    if match["hour"] is None:
        return 0
    hour, minute, second = int(match["hour"]), int(match["minute"]), int(match["second"] or 0)
    if hour > (12 if match["half"] else 23) or minute > 59 or second > 59:
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"][0] in "Pp")
    fraction = int((match["fraction"] or "").ljust(6, "0")[:6])
    return (hour * 60 + minute) * MINUTE + second * 1_000_000 + fraction


def _offset(match: re.Match[str]) -> int:
    if match["sign"]:
        minutes = int(match["hours"]) * 60 + int(match["minutes"] or 0)
        return minutes * MINUTE * (-1 if match["sign"] == "-" else 1)
    hours = _ZONES.get((match["zone"] or "").upper())
    return NONE if hours is None else hours * 60 * MINUTE
