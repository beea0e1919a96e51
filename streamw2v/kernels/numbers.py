"""Reads numbers and times from fields. Whatever cannot be read becomes NaN."""

# ruff: noqa: SIM109 (numba compiles `in` slowly)

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Bytes, Spans
from streamw2v.kernels.jit import helper, kernel
from streamw2v.kernels.masks import peek

ZERO, PLUS, MINUS, POINT, COMMA, SLASH, COLON, SPACE, E, T, Z = b"0+-.,/: etz"
_LOWER = 32  # the bit that makes an ASCII letter lower case
_UTC = tuple(b"utc")
_MONTH_DAYS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


@helper
def _digits(data: Bytes, at: int, end: int, value: float) -> tuple[float, int]:
    """Append a run of digits to `value`. Also returns where the run ends."""
    while at < end and ZERO <= data[at] <= ZERO + 9:
        value = value * 10 + (np.int64(data[at]) - ZERO)
        at += 1
    return value, at


@helper
def _sign(data: Bytes, at: int, end: int) -> tuple[int, int]:
    byte = peek(data, at, end)
    return (-1 if byte == MINUS else 1), at + (byte == MINUS or byte == PLUS)


@helper
def _number(data: Bytes, at: int, end: int) -> float:
    """A decimal number. A comma may be its point, except where it could mark thousands, as in 1,234."""
    sign, start = _sign(data, at, end)
    value, at = _digits(data, start, end, 0.0)
    whole, decimals, mark = at - start, 0, peek(data, at, end)
    if mark == POINT or mark == COMMA:
        grouped = mark == COMMA and value > 0 and whole <= 3
        value, stop = _digits(data, at + 1, end, value)
        decimals, at = stop - at - 1, stop
        if grouped and decimals == 3:
            return np.nan
    exponent = 0.0
    if peek(data, at, end) | _LOWER == E:
        direction, start = _sign(data, at + 1, end)
        exponent, at = _digits(data, start, end, 0.0)
        exponent, value = exponent * direction, (value if at > start else np.nan)
    if at < end or whole + decimals == 0:
        return np.nan
    exponent -= decimals
    if exponent != 0 and value != 0:
        value = value / 10.0**-exponent if exponent < 0 else value * 10.0**exponent
    return sign * value


@helper
def _part(data: Bytes, at: int, end: int, least: int, most: int) -> tuple[float, int]:
    """One or two digits, or NaN if they are missing or out of range."""
    value, stop = _digits(data, at, min(at + 2, end), 0.0)
    return (value if stop > at and least <= value <= most else np.nan), stop


@helper
def _days(year: int, month: int, day: int) -> float:
    """Days since 1970, in a calendar whose years begin in March so that the leap day comes last."""
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if day > _MONTH_DAYS[month - 1] + (leap and month == 2):
        return np.nan
    year -= month <= 2
    before_year = year * 365 + year // 4 - year // 100 + year // 400
    before_month = (153 * ((month + 9) % 12) + 2) // 5
    return before_year + before_month + day - 719469


@helper
def _clock(data: Bytes, at: int, end: int) -> tuple[float, int]:
    """The seconds in `hh[:mm[:ss[.fff]]]`."""
    hours, at = _part(data, at, end, 0, 23)
    seconds = hours * 3600
    for unit in (60, 1):
        if peek(data, at, end) == COLON:
            count, at = _part(data, at + 1, end, 0, 60 if unit == 1 else 59)
            seconds += count * unit
            if unit == 1 and peek(data, at, end) in (POINT, COMMA):
                fraction, stop = _digits(data, at + 1, end, 0.0)
                seconds, at = seconds + fraction / 10.0 ** (stop - at - 1), stop
    return seconds, at


@helper
def _zone(data: Bytes, at: int, end: int) -> float:
    """The seconds by which the rest of a field is ahead of UTC: nothing, Z, UTC, +01, +0100 or +01:00."""
    at += peek(data, at, end) == SPACE
    if at == end or (at + 1 == end and data[at] | _LOWER == Z):
        return 0.0
    if at + 3 == end and (data[at] | _LOWER, data[at + 1] | _LOWER, data[at + 2] | _LOWER) == _UTC:
        return 0.0
    sign, start = _sign(data, at, end)
    hours, stop = _part(data, start, end, 0, 23)
    minutes = 0.0
    if stop < end:
        minutes, stop = _part(data, stop + (data[stop] == COLON), end, 0, 59)
    return sign * (hours * 3600 + minutes * 60) if start > at and stop == end else np.nan


@helper
def _date(data: Bytes, at: int, end: int) -> float:
    """An ISO 8601 date, with or without a time of day. Slashes may stand for its dashes."""
    year, stop = _digits(data, at, end, 0.0)
    mark = peek(data, stop, end)
    if stop != at + 4 or mark not in (MINUS, SLASH):
        return np.nan
    month, at = _part(data, stop + 1, end, 1, 12)
    day, stop = _part(data, at + 1, end, 1, 31)
    if peek(data, at, end) != mark or np.isnan(month + day):
        return np.nan
    midnight = _days(int(year), int(month), int(day)) * 86400
    if stop == end:
        return midnight
    if data[stop] != SPACE and data[stop] | _LOWER != T:
        return np.nan
    seconds, at = _clock(data, stop + 1, end)
    return midnight + seconds - _zone(data, at, end)


@kernel
def parse_numbers(fields: Spans, as_times: bool, out: NDArray[np.float64]) -> None:
    """Read decimal numbers or, with `as_times`, seconds since 1970 from dates and from numbers.

    A time of 1e11 or more would be past the year 5000, so it is taken as milli-, micro- or nanoseconds.
    """
    for index in range(len(out)):
        start, end = fields.starts[index], fields.ends[index]
        value = _number(fields.data, start, end)
        if as_times:
            if np.isnan(value):
                value = _date(fields.data, start, end)
            for _ in range(3):
                if abs(value) >= 1e11:
                    value /= 1000
        out[index] = value if np.isfinite(value) else np.nan
