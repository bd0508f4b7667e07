import pytest

from runner.core import jsonio


def test_half_an_emoji_is_read_as_a_replacement_and_the_text_around_it_is_kept():
    document = r'["cut \ud83d", "\uDE00", "\ud83d\ud83d\ude00", "\\ud83d", 18446744073709551617]'
    assert jsonio.loads(document) == ["cut \ufffd", "\ufffd", "\ufffd\U0001f600", r"\ud83d", 2**64 + 1]
    with pytest.raises(ValueError, match="line 1"):
        jsonio.loads(document[:-1].encode())
