import pytest

from runner.core.template import fill

VALUES = {"text": "a/b?c=d&é #\r\nX: 1", "vars": {"n": 3, "list": [1]}}


@pytest.mark.parametrize(
    ("place", "template", "filled"),
    [
        ("json", {"a": ["{{vars.list}}", "n={{vars.n}}"], "b": "{{text}}"}, {"a": [[1], "n=3"], "b": VALUES["text"]}),
        ("url", "http://h/{{text}}?n={{vars.n}}", "http://h/a%2Fb%3Fc%3Dd%26%C3%A9%20%23%0D%0AX%3A%201?n=3"),
        ("header", {"A": "{{text}}", "B": "{{vars.n}}"}, {"A": "a/b?c=d&é #%0D%0AX: 1", "B": "3"}),
        ("argument", ("run", "{{text}}", "{{vars.list}}"), ["run", VALUES["text"], "[1]"]),
    ],
)
def test_a_value_is_escaped_for_its_place(place, template, filled):
    assert fill(template, VALUES, place) == filled
