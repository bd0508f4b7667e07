from hypothesis import given
from hypothesis import strategies as st

from runner.net.events import EventParser


def parse(*chunks):
    parser = EventParser()
    return [tuple(event) for chunk in chunks for event in parser.feed(chunk)] + list(map(tuple, parser.finish()))


def test_comments_ids_and_empty_events_are_passed_over():
    assert parse(b"\xef\xbb\xbfdata:a\n\n: hello\n\nid: 1\nretry: 5\n\nevent: idle\n\ndata: b\n\n") == [
        ("message", "a"),
        ("message", "b"),
    ]


def test_data_may_come_before_the_name_and_the_last_blank_line_may_be_missing():
    assert parse(b"data: 1\nevent: one\n\nevent: two\ndata: 2") == [("one", "1"), ("two", "2")]


LINES = st.lists(st.text("aé: \u2028\x0c\x85😀", min_size=1), min_size=1, max_size=3)


@given(st.lists(LINES, max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 9))
def test_events_survive_any_line_ending_and_any_split(events, ending, size):
    stream = "".join("".join(f"data: {line}{ending}" for line in lines) + ending for lines in events).encode()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert parse(*chunks) == [("message", "\n".join(lines)) for lines in events]
