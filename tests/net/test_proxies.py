import httpx
import pytest

from runner.net.proxies import is_exempt


@pytest.mark.parametrize(
    ("host", "no_proxy", "exempt"),
    [
        ("127.0.0.1:8000", "127.0.0.0/8", True),
        ("127.0.0.9", "example.test, 127.0.0.1/24", True),
        ("127.0.1.9", "127.0.0.0/24", False),
        ("[::1]:8000", "::1", True),
        ("[::1]", "[::]/64", True),
        ("[::1]", "127.0.0.0/8", False),
        ("localhost", "127.0.0.0/8", False),
        ("agent.example.test", "127.0.0.0/99,.example.test", True),
    ],
)
def test_no_proxy_takes_names_and_ranges(monkeypatch, host, no_proxy, exempt):
    monkeypatch.setenv("no_proxy", no_proxy)
    assert is_exempt(httpx.URL(f"http://{host}"), no_proxy) is exempt
