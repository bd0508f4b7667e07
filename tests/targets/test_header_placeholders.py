import pytest

from tests.support.project import write_config, write_suite
from tests.support.providers import provider, reply
from tests.support.server import Server

MODEL = {
    "type": "model",
    "api": "openai-chat",
    "baseUrl": "http://127.0.0.1:9/v1",
    "model": "m",
    "apiKey": "key-1234",
}
SAIKU = {"type": "saiku", "url": "http://127.0.0.1:9", "username": "someone", "password": "pass-123456"}
OMNI = {"type": "omni", "url": "http://127.0.0.1:9", "apiKey": "key-1234", "modelId": "m"}


@pytest.mark.parametrize("analyst", [{}, {"warehouse": "shop"}])
def test_a_models_headers_are_filled_for_each_case(cli, tmp_path, analyst):
    with Server(provider(reply("item 0. item 1."))) as server:
        target = MODEL | analyst | {"baseUrl": server.url, "headers": {"X-Case": "{{case}}/{{repeat}}"}}
        write_config(tmp_path, {"it": target}, warehouses={"shop": {"url": "demo"}})
        write_suite(tmp_path, [{"name": name, "question": "Hi?", "expectedInsightContains": ["item"]} for name in "ab"])
        cli("run")
    assert {request.headers["x-case"] for request in server.requests} == {"a/1", "b/1"}
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer key-1234"}


@pytest.mark.parametrize(
    ("target", "value", "said"),
    [
        (MODEL, "{{cas}}", 'is not a placeholder; did you mean "case"'),
        (MODEL, "{{vars.tenant}}", "sends {{vars.tenant}}, which is not set"),
        (SAIKU, "{{case}}", "{{case}} cannot be filled"),
        (OMNI, "{{case}}", "{{case}} cannot be filled"),
    ],
)
def test_a_placeholder_that_cannot_be_filled_is_refused(cli, tmp_path, target, value, said):
    write_config(tmp_path, {"it": target | {"headers": {"X-Case": value}}})
    write_suite(tmp_path, 1)
    done = cli("validate")
    assert done.returncode != 0
    assert said in " ".join((done.stdout + done.stderr).split())
