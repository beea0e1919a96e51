import numpy as np
import pytest

from streamw2v.config import InputConfig
from streamw2v.errors import InputError
from streamw2v.formats.events import EventDecoder
from tests.columns.support import causes, file_batches, messages


def decode(batch, columns=None):
    return EventDecoder(InputConfig(columns=columns)).decode(batch)


@pytest.mark.parametrize(
    "content",
    [
        "u1,a,10\nu2,b,20\nu1,c,30\n",
        "timestamp,visitorid,event,itemid,price\n10,u1,view,a,1\n20,u2,view,b,2\n30,u1,buy,c,3\n",
        "user_id\tsession_id\tSKU\tcreated_at\nx\tu1\ta\t10\nx\tu2\tb\t20\nx\tu1\tc\t30\n",
        '{"userId": 1, "item": "a", "ts": 10}\n[2, "b", 20]\n{"ts": "30", "item": "c", "userId": "1"}\n',
    ],
)
def test_files(content):
    events = decode(*file_batches(content))
    assert (events.items.strings(), events.times.tolist(), events.rejects) == (list("abc"), [10, 20, 30], [])
    assert events.keys[0] == events.keys[2] != events.keys[1]


@pytest.mark.parametrize(
    "content", ["1700000000,u1,a\n1700000001,u1,b\n", "item,who\n1,2\n2,3\n", "1 2 5 99\n"]
)
def test_columns_in_another_order_are_not_guessed(content):
    with pytest.raises(InputError, match="--columns"):
        decode(*file_batches(content))


@pytest.mark.parametrize(
    ("content", "message", "columns"),
    [
        ("u1,a,4\nu2,b,5\nu1,c,2.5\n", "line 1.*may be ratings", "key,item,_"),
        ("u1,a,4\nu1,b,3\nu1,c,5\n", "may be ratings", "key,item,_"),
        ("user,item,day\nu1,a,45322\nu2,b,45323\nu1,c,45330\n", "'day' that may be the time", "time=_"),
        ("user,item,date\nu1,a,45322\nu2,b,45323\nu1,c,45330\n", "date or seconds", "time=_"),
    ],
)
def test_numbers_that_may_not_be_seconds_are_not_read_as_such(content, message, columns):
    with pytest.raises(InputError, match=message):
        decode(*file_batches(content))
    events = decode(*file_batches(content), columns)
    assert (events.items.strings(), np.isnan(events.times).all()) == (list("abc"), True)


@pytest.mark.parametrize(("header", "columns"), [("", "key,item,seconds"), ("user,item,at\n", "seconds=at")])
def test_seconds_that_look_like_days_pass_once_they_are_called_seconds(header, columns):
    events = decode(*file_batches(header + "u,a,36000\nv,b,36001\n"), columns)
    assert events.times.tolist() == [36000, 36001]


def test_unsorted_times_of_the_last_century_are_no_ratings():
    assert decode(*file_batches("u,a,888500539\nv,b,874724710\nw,a,879539794\n")).accepted == 3


def test_seconds_from_the_start_of_each_visit_are_times():
    assert decode(*file_batches("u,a,0\nu,b,9\nv,a,0\nv,c,4\n")).times.tolist() == [0, 9, 0, 4]


def test_one_wild_time_in_an_unnamed_column_stops_nothing():
    events = decode(*file_batches("u,a,1700000009\nu,b,soon\nu,c,1700000000\nu,d,0\n"))
    assert (events.accepted, causes(events)) == (3, [(1, "bad_time")])


def test_messages_with_ratings_in_place_of_times_warn(caplog):
    decode(messages(["u,a,1700000000"]))
    decode(messages(["u,a,4"]), "key,item,time")
    assert not caplog.text
    decode(messages(["u,a,4"]))
    assert "has 4 where its time should be" in caplog.text


def test_a_message_lends_its_key_and_time():
    values = ["a", '{"item": "b"}', "u,c,5", '{"key": "u", "item": "d"}', "u,e", "f", "g,5", "h"]
    keys = ["u", "u", "u", "other", "", "", "u", b"\0\xff"]
    events = decode(messages(values, keys, [1000, 2000, 3000, -1, 5000, 6000, 7000, 8500]))
    assert events.items.strings() == list("abcdeh")
    assert (events.keys == events.keys[0]).tolist() == [True] * 5 + [False]
    np.testing.assert_array_equal(events.times, [1, 2, 5, np.nan, 5, 8.5])
    assert causes(events) == [(5, "missing_field"), (6, "extra_fields")]


def test_a_single_column_is_the_whole_value():
    events = decode(messages(["red shoes, size 9", '"quoted"', "x"], ["u", "u", ""]), "item")
    assert (events.items.strings(), causes(events)) == (
        ["red shoes, size 9", "quoted"],
        [(2, "missing_field")],
    )
