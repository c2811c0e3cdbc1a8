import datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrt_tf.errors import InputError
from mrt_tf.reading.times import parse_moment, parse_times

SECOND = 10**9
JAN_31 = 1_706_659_200 * SECOND  # date -u -d 2024-01-31 +%s
EVENING = JAN_31 + (18 * 3600 + 30 * 60) * SECOND


def nanoseconds(*texts, date_order=None):
    return parse_times(pa.chunked_array([texts]), date_order).nanoseconds.tolist()


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "20240131", "31.01.2024", "1/31/2024", "1/31/24"),
        *("31 Jan 2024", "31-JAN-24", "Wednesday, January 31st, 2024", "01 31, 2024"),
        *("1706659200", "1706659200000", "1706659200000000", "1706659200000000000"),
        *("1706659200.0", "1.7066592e9", " 1706659200 ", "1/31/2024 12:00 AM"),
        *("1,706,659,200", "1706659200,0", "2024-Jan-31"),
    ],
)
def test_spellings_of_a_day(text):
    assert parse_moment(text, None) == JAN_31


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31 18:30", "2024-01-31T18:30:00Z", "2024-01-31 18:30:00 UTC", "20240131183000"),
        *("2024-02-01T00:00:00+05:30", "31/01/2024 13:30 -0500", "1/31/2024, 6:30:00 PM"),
        *("Wed, 31 Jan 2024 20:30:00 GMT+2", "20240131T183000Z", "20240131T193000.000+0100"),
        *("2024-01-31 18:30:00 +0000 UTC", "2024-01-31 19:30:00 +0100 CET", "20240131_183000"),
        *("Wed Jan 31 18:30:00 +0000 2024", "31/Jan/2024:18:30:00 +0000"),
        *("Wed Jan 31 2024 19:30:00 GMT+0100 (Central European Time)", "Wed Jan 31 18:30:00 2024"),
        *("2024-01-31T19:30+01:00[Europe/Paris]", "January 31, 2024 at 6:30 p.m."),
    ],
)
def test_spellings_of_a_moment(text):
    assert parse_moment(text, None) == EVENING


@pytest.mark.parametrize(
    "text",
    [
        "1706659200.000000001",
        "1706659200.000000001" + "0" * 40,
        "1706659200000.000001",
        "1706659200000000001",
        "2024-01-31 00:00:00.000000001",
        "31.01.2024 00:00:00,000000001",
    ],
)
def test_every_nanosecond_is_kept(text):
    assert parse_moment(text, None) == JAN_31 + 1


def test_september_and_decimal_commas():
    assert nanoseconds("13 Sept 2024", "Sept. 13, 2024") == [1_726_185_600 * SECOND] * 2
    assert nanoseconds("45316,5", "45317") == [45_316_500_000_000, 45_317 * SECOND]


def test_one_unit_serves_a_counter_however_far_it_runs():
    assert nanoseconds("5", "9000000000", "10000000000") == [5 * 10**6, 9 * 10**15, 10**16]
    assert nanoseconds("-1.5", "2") == [-1_500_000_000, 2 * SECOND]


def test_dates_in_two_units_or_zones_meet_on_one_scale():
    assert nanoseconds("1706659200000", "1706659201") == [JAN_31, JAN_31 + SECOND]
    assert nanoseconds("2024-01-31", "2024-01-31T19:30:00+01:00") == [JAN_31, EVENING]


def test_one_clear_day_settles_the_order_of_all():
    february_1 = JAN_31 + 86_400 * SECOND
    assert nanoseconds("01/02/2024", "31/01/2024") == [february_1, JAN_31]
    assert nanoseconds("02/01/2024", "01/31/2024") == [february_1, JAN_31]
    assert parse_moment("01/02/2024", "dmy") == parse_moment("02/01/2024", "mdy") == february_1


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024"], "--date_order=dmy or --date_order=mdy"),
        (["24/01/31"], "--date_order=dmy or --date_order=ymd"),
        (["31/01/2024", "01/31/2024"], "one order throughout"),
        (["2024-01-31", "2024-02-30"], "2024-02-30"),
        (["2024-01-31 18:30 EST"], "EST"),
        (["9999-12-31"], "1678 to 2261"),
        (["18:30"], "18:30"),
        ([""], "Cannot read"),
        (["5", "soon"], "soon"),
        (["5", "1e400"], "1e400"),
        (["999", "1,000"], "1,000"),
        (["1434780000001", "1.43479E+12"], "spreadsheet"),
        (["9" * 20], "too large"),
        (["1.43478E+12", "1.43479E+12"], "spreadsheet"),
    ],
)
def test_unreadable_times_are_named(texts, message):
    with pytest.raises(InputError, match=message):
        nanoseconds(*texts)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.integers(500_000_000, 4_000_000_000), min_size=1, max_size=6),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %I:%M:%S %p %z", "%b %d, %Y %H:%M:%S%z"]),
    st.integers(-48, 56),
)
def test_written_times_read_back(seconds, spelling, quarter_hours):
    zone = datetime.timezone(datetime.timedelta(minutes=15 * quarter_hours))
    texts = [datetime.datetime.fromtimestamp(time, zone).strftime(spelling) for time in seconds]
    assert nanoseconds(*texts, date_order="dmy") == [time * SECOND for time in seconds]
