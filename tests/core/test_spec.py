import pytest

from runner.core.spec import seconds


@pytest.mark.parametrize(
    ("text", "length"),
    [(90, 90), ("1.5", 1.5), ("500ms", 0.5), ("5m", 300), ("5 Min", 300), ("1h30m", 5400), ("2 hours 5 s", 7205)],
)
def test_durations_as_people_type_them(text, length):
    assert seconds(text) == length


@pytest.mark.parametrize("text", ["", "soon", "-1", "inf", "nan", "2 months", "1,5s", True])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        seconds(text)
