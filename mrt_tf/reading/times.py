"""Turning numbers, dates and timestamps into int64 nanoseconds since 1970 UTC."""

import contextlib
import datetime
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrt_tf.errors import InputError
from mrt_tf.reading.cells import NO_VALUE, NULL_WORDS, refuse_rounded

SECOND = 10**9
DAY = 86_400 * SECOND
UNITS = {"seconds": SECOND, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
# Nanoseconds in an int64 reach from 1678 to 2261.
MAX_SECONDS = 9_200_000_000
# From 1985 to 2100: a Unix time in here is a date, and anything else may be a mere counter.
CALENDAR_SECONDS = (473_385_600, 4_102_444_800)

ORDER_ONLY = "numbers that give only an order"
MISSING = (
    *(*NO_VALUE, *NULL_WORDS, "NA", "NaT", "-"),
    *("0000-00-00", "0000-00-00 00:00:00", "00/00/0000", "00.00.0000", "00000000"),
    *("0001-01-01", "0001-01-01 00:00:00", "0001-01-01T00:00:00", "0001-01-01T00:00:00Z"),
)

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?[0-2]?\d)?$"
_ROUNDED = r"^\d([.,]\d{1,5})?E\+(09|1\d)$"
_THOUSANDS = r"^\d{1,3}([,. \x{a0}\x{202f}']\d{3}){2,}$"
_COMPACT_DATE = (
    r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])"
    r"(?:[T_ -]?([0-2]\d)([0-5]\d)([0-5]\d)([.,Z+ -].*)?)?$"
)
_DAY_AND_CLOCK = (
    r"(?i)^(?P<day>.*?)"
    r"(?:(?:[\s,T:]+|,? at )(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,9})\d*)?)?"
    r"[\s\x{202f}]*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?"
    # After an offset, the zone's name adds nothing.
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?(?: [a-z]+| ?[(\[].*)?)?"
    r"(?P<year> \d{4})?)?$"
)
_SHORT_CLOCKS = {
    r"^(\d\d?)(\d\d)$": r"\1:\2",
    r"(?i)^(\d\d?)(?:\.0|h)?( ?[ap]\.?m\.?)?$": r"\1:00\2",
    r":(\d)\b": r":0\1",
}

# Day spellings, after their punctuation has become single spaces.
_CLEAR_DAYS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_ORDERED_DAYS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}


class Times(NamedTuple):
    nanoseconds: np.ndarray
    spelling: str

    @property
    def is_calendar(self) -> bool:
        return self.spelling != ORDER_ONLY


def parse_moment(text: str, date_order: str | None) -> int:
    """Reads one date or number, on the same scale as a log's times."""
    return int(parse_times(pa.chunked_array([[str(text)]]), date_order).nanoseconds[0])


def is_missing(values: pa.ChunkedArray) -> np.ndarray:
    if not pa.types.is_string(values.type):
        return values.is_null().to_numpy()
    return pc.or_(pc.is_in(values, pa.array(MISSING)), pc.utf8_is_space(values)).to_numpy()


def parse_times(
    values: pa.ChunkedArray, date_order: str | None, usual_order: str | None = None
) -> Times:
    """Reads a column of text, integers or timestamps in which no value is missing.

    `date_order` is the only order of day and month allowed; `usual_order` settles a doubt.
    """
    if pa.types.is_timestamp(values.type):
        try:
            return Times(_cast_timestamps(values, values.type.tz), "timestamps")
        except pa.ArrowInvalid as error:
            raise InputError("Times must lie between the years 1678 and 2261.") from error
    if _all_match(values, _COMPACT_DATE):
        text = pc.replace_substring_regex(_text(values), _COMPACT_DATE, r"\1-\2-\3 \4:\5:\6\7")
        return _parse_dates(pc.utf8_rtrim(text, " :"), date_order, usual_order)
    if _all_match(values, _THOUSANDS):
        values = pc.replace_substring_regex(values, r"\D", "")
    if _all_match(values[:1], r"^-?\d+$"):
        with contextlib.suppress(pa.ArrowInvalid):
            return _scale_numbers(values.cast(pa.int64()).to_numpy())
    text = pc.utf8_trim_whitespace(values)
    if _all_match(pc.replace_substring(text[:1], ",", "."), _NUMBER):
        return _parse_decimals(text)
    return _parse_dates(text, date_order, usual_order)


def serials_as_dates(times: Times) -> Times:
    """Spreadsheets count days from 1899. These limits are the years 1982 and 2064."""
    if times.is_calendar:
        return times
    days = times.nanoseconds / SECOND
    if days.min() < 30_000 or days.max() > 60_000:
        return times
    milliseconds = np.rint((days - 25_569) * 86_400_000).astype(np.int64)
    return Times(milliseconds * 10**6, "a spreadsheet's serial dates")


def with_clock(days: Times, *clock: pa.ChunkedArray) -> Times | None:
    """Adds a column of clock times, or of hours and then minutes, unless `days` has its own."""
    # Where days are only numbered, each counts as a second.
    scale = 1 if days.is_calendar else DAY // SECOND
    if (days.nanoseconds % (DAY // scale)).any():
        return None
    text = pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, clock), ":")
    text = pc.if_else(is_missing(clock[0]), "0", text)
    for short, full in _SHORT_CLOCKS.items():
        text = pc.replace_substring_regex(text, short, full)
    moments = pc.binary_join_element_wise("1970-01-01", text, " ")
    since_midnight = parse_times(moments, None).nanoseconds
    return days._replace(nanoseconds=days.nanoseconds + since_midnight // scale)


def _text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    return values.cast(pa.string())


def _all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    # The first value nearly always settles it.
    return all(
        pc.all(pc.match_substring_regex(_text(part), pattern)).as_py()
        for part in (values[:1], values)
    )


def _parse_decimals(text: pa.ChunkedArray) -> Times:
    """Goes through decimals, because a float64 holds a Unix time only to a microsecond."""
    refuse_rounded(text, "The column", _ROUNDED)
    # A comma is a decimal point, unless it could always mark thousands.
    if not _all_match(text, r"^(\d{1,3}(,\d{3})?|.*\..*)$"):
        text = pc.replace_substring(text, ",", ".")
    is_number = pc.match_substring_regex(text, _NUMBER)
    if not pc.all(is_number).as_py():
        raise InputError(
            f"The times are numbers, such as {text[0].as_py()!r}, but "
            f"{text.filter(pc.invert(is_number))[0].as_py()!r} is not."
        )
    _check_magnitude(np.abs(text.cast(pa.float64()).to_numpy()).max())
    to_nine_places = pc.replace_substring_regex(text, r"^([+-]?\d*\.\d{9})\d+$", r"\1")
    decimals = to_nine_places.cast(pa.decimal128(28, 9), safe=False)
    wholes = decimals.cast(pa.int64(), safe=False)
    fractions = pc.subtract(decimals, wholes).cast(pa.float64())
    return _scale_numbers(wholes.to_numpy(), fractions.to_numpy())


def _check_magnitude(largest: float) -> None:
    if largest >= MAX_SECONDS * SECOND:
        raise InputError(f"{largest:.6g} is too large to be a time, even in nanoseconds.")


def _scale_numbers(wholes: np.ndarray, fractions: np.ndarray | None = None) -> Times:
    """Takes the coarsest unit in which the largest number is a possible date."""
    largest = max(int(wholes.max()), -int(wholes.min()))
    _check_magnitude(largest)
    scale = next(unit for unit in UNITS.values() if largest * unit < MAX_SECONDS * SECOND)
    first, last = (seconds * SECOND for seconds in CALENDAR_SECONDS)
    in_calendar = {
        name: (first // unit <= wholes) & (wholes < last // unit) for name, unit in UNITS.items()
    }
    units = [name for name, inside in in_calendar.items() if inside.any()]
    # Zero is a common stand-in for an unknown time.
    is_calendar = bool(units) and bool(np.any([wholes == 0, *in_calendar.values()], axis=0).all())
    scales: int | np.ndarray = scale
    if is_calendar and len(units) > 1:  # Logs joined from systems with different clocks.
        scales = np.select(list(in_calendar.values()), list(UNITS.values()))
    nanoseconds = wholes * scales
    if fractions is not None:
        nanoseconds += np.rint(fractions * scales).astype(np.int64)
    spelling = f"Unix {' and '.join(units)}" if is_calendar else ORDER_ONLY
    return Times(nanoseconds, spelling)


def _cast_timestamps(values: pa.ChunkedArray, zone: str | None) -> np.ndarray:
    return values.cast(pa.timestamp("ns", zone)).cast(pa.int64()).to_numpy()


def _parse_dates(text: pa.ChunkedArray, date_order: str | None, usual_order: str | None) -> Times:
    # Older versions of Arrow wrap a far-off year round without a word.
    in_range = pc.min(text).as_py() >= "1678" and pc.max(text).as_py() < "2262"
    for zone in (None, "UTC") if in_range else ():
        # Arrow reads uniform ISO 8601 very fast, but is slow to fail, so one value goes first.
        with contextlib.suppress(pa.ArrowInvalid):
            _cast_timestamps(text[:1], zone)
            return Times(_cast_timestamps(text, zone), "dates")

    # A log has few distinct days, so Python can afford to read those; clocks are arithmetic.
    parts = pc.extract_regex(pc.replace_substring(text, "\n", " "), _DAY_AND_CLOCK)
    days = pc.binary_join_element_wise(
        *(pc.struct_field(parts, key) for key in ("day", "year")), ""
    )
    distinct_days = days.unique()
    day_seconds, spelling = _parse_days(distinct_days.to_pylist(), date_order, usual_order)
    seconds = day_seconds[pc.index_in(days, distinct_days).to_numpy()] + _clock_seconds(parts)
    fractions = pc.utf8_rpad(pc.struct_field(parts, "fraction"), 9, "0").cast(pa.int64())
    return Times(seconds * SECOND + fractions.to_numpy(), spelling)


def _clock_seconds(parts: pa.ChunkedArray) -> np.ndarray:
    """Seconds from the day's midnight in UTC."""

    def number(field: str) -> np.ndarray:
        return pc.utf8_lpad(pc.struct_field(parts, field), 1, "0").cast(pa.int64()).to_numpy()

    def spells(field: str, word: str) -> np.ndarray:
        return pc.equal(pc.ascii_lower(pc.struct_field(parts, field)), word).to_numpy()

    hours, is_pm = number("hour"), spells("half", "p")
    hours = np.where(is_pm | spells("half", "a"), hours % 12 + 12 * is_pm, hours)
    zone = (number("zone_hour") * 60 + number("zone_minute")) * np.where(spells("sign", "-"), -1, 1)
    return (hours * 60 + number("minute") - zone) * 60 + number("second")


def _parse_days(
    days: list[str], date_order: str | None, usual_order: str | None
) -> tuple[np.ndarray, str]:
    """Seconds to each midnight, in the one order of day and month that fits every day."""
    readings, unreadable = {}, []
    for order in [date_order] if date_order else _ORDERED_DAYS:
        seconds: list[int] = []
        for day in days:
            if (midnight := _parse_day(day, _CLEAR_DAYS + _ORDERED_DAYS[order])) is None:
                unreadable.append((len(seconds), day))
                break
            seconds.append(midnight)
        else:
            readings[order] = np.array(seconds, dtype=np.int64)
    if not readings:
        order_hint = f"in --date_order={date_order}" if date_order else "in one order throughout"
        raise InputError(
            f"Cannot read {max(unreadable)[1][:60]!r} as a time. Write a Unix time, or a date from "
            f"1678 to 2261 such as 2024-01-31 18:30:00, with day and month {order_hint}."
        )
    if usual_order in readings:
        readings = {usual_order: readings[usual_order]}
    (order, chosen), *rivals = readings.items()
    for rival_order, rival in rivals:
        if (differs := rival != chosen).any():
            raise InputError(
                f"The date {days[differs.argmax()]!r} can be read in more than one way. "
                f"Give --date_order={order} or --date_order={rival_order}."
            )
    return chosen, "dates" if rivals else f"dates in {order} order"


def _parse_day(day: str, spellings: tuple[str, ...]) -> int | None:
    day = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", day)
    day = " ".join(re.split(r"[-/.,\s]+", day)).strip()
    day = re.sub(r"(?i)([a-z]{3})[a-z]+", r"\1", day)  # "Sept" and "September" are "Sep".
    for spelling in spellings:
        with contextlib.suppress(ValueError):
            midnight = datetime.datetime.strptime(day, spelling)
            seconds = int((midnight - datetime.datetime(1970, 1, 1)).total_seconds())
            # strptime would take the counter 202411 for 1 January 2024.
            if abs(seconds) < MAX_SECONDS and len(day) >= (8 if day.isdigit() else 0):
                return seconds
    return None
