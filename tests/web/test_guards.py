import os
import socket
from urllib.parse import urlsplit

import pytest

from runner.web.guards import MAX_BODY
from tests.support.project import echo, write_config, write_suite
from tests.support.server import Server
from tests.support.serving import serving

PASSWORD = "corrèct:horse battery"
READS = ["/", "/api/runs", "/metrics", "/saiku/admin/ai-evals", "/rest/saiku/admin/ai-evals/s/runs", "/no-such-page"]
STARTS = ["/api/runs", "/saiku/admin/ai-evals/run", "/rest/saiku/admin/ai-evals/run"]
NO_PASSWORD = {name: value for name, value in os.environ.items() if name != "EVALRUNNER_PASSWORD"}


@pytest.fixture(scope="module")
def agent():
    with Server(echo) as server:
        yield server


def served(folder, agent, *flags, **options):
    write_config(folder, {"t": agent})
    write_suite(folder, 1)
    with serving(folder, *flags, **options) as site:
        yield site
        assert "Traceback" not in site.log()
    assert not (folder / "results").exists(), "a refused request started a run"


@pytest.fixture(scope="module")
def site(tmp_path_factory, agent):
    yield from served(tmp_path_factory.mktemp("open"), agent, "--allow-host", "Evals.Example.com")


@pytest.fixture(scope="module")
def locked(tmp_path_factory, agent):
    yield from served(tmp_path_factory.mktemp("locked"), agent, password=PASSWORD)


def statuses(site, **options):
    responses = [site.get(path, **options) for path in READS] + [site.post(path, **options) for path in STARTS]
    return {response.status_code for response in responses}


def test_it_listens_on_loopback(site):
    assert urlsplit(site.url).hostname == "127.0.0.1"


@pytest.mark.parametrize("env", [NO_PASSWORD, {**NO_PASSWORD, "EVALRUNNER_PASSWORD": ""}])
def test_another_address_is_refused_without_a_password(cli, env):
    done = cli("serve", "--host", "0.0.0.0", "--port", "0", env=env, timeout=120)
    assert done.returncode == 2
    assert "needs a password: set EVALRUNNER_PASSWORD" in done.stderr


def test_a_port_in_use_is_explained(cli, site):
    done = cli("serve", "--port", urlsplit(site.url).port, timeout=120)
    assert done.returncode == 2
    assert "Address already in use" in done.stderr and "Traceback" not in done.stderr


def test_an_allowed_host_is_a_name_and_no_url(cli):
    done = cli("serve", "--port", "0", "--allow-host", "https://evals.example.com/", timeout=120)
    assert done.returncode == 2
    assert "--allow-host is a name" in done.stderr


@pytest.mark.parametrize("host", ["localhost:1", "LOCALHOST.", "127.0.0.1", "[::1]:8080", "evals.example.com:443"])
def test_its_own_names_are_answered(site, host):
    assert site.get("/api/runs", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.other.example", "127.0.0.1.other.example:80", "x@localhost", "192.0.2.1", ""]
)
def test_other_names_are_refused(site, host):
    assert statuses(site, headers={"Host": host, "Origin": f"http://{host}"}) == {403}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},  # another port is another origin
        {"Origin": "http://evals.example.com"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_a_page_from_elsewhere_neither_reads_nor_starts(site, locked, headers):
    assert statuses(site, headers=headers) == statuses(locked, headers=headers) == {403}


def test_a_link_from_elsewhere_opens_but_a_form_does_not(site):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert site.get("/api/runs", headers=headers).status_code == 200
    assert site.post("/api/runs", headers=headers).status_code == 403


def test_its_own_pages_may_post(site):
    response = site.post("/api/runs/none/cancel", headers={"Origin": site.url, "Sec-Fetch-Site": "same-origin"})
    assert response.status_code == 404


@pytest.mark.parametrize(
    "auth", [None, ("admin", "admin"), ("admin", ""), ("root", PASSWORD), ("admin", PASSWORD[:-1])]
)
def test_a_password_guards_everything(locked, auth):
    assert statuses(locked, auth=auth) == {401}
    assert locked.get("/", auth=auth).headers["www-authenticate"].startswith("Basic ")


@pytest.mark.parametrize("value", [b"Basic", b"Basic a", b"Basic \xff\xfe", b"Bearer x"])
def test_malformed_credentials_are_only_wrong(locked, value):
    assert locked.get("/api/runs", auth=None, headers={"Authorization": value}).status_code == 401


def test_the_password_opens_it_at_any_address_but_by_no_other_name(locked):
    assert locked.get("/api/runs").status_code == 200
    assert locked.get("/api/runs", headers={"Host": "192.0.2.1:8080"}).status_code == 200
    assert locked.get("/api/runs", headers={"Host": "other.example"}).status_code == 403
    assert PASSWORD not in locked.log()


@pytest.mark.parametrize("path", ["/health", "/rest/saiku/info", "/saiku/api/info"])
def test_health_needs_no_password(locked, path):
    assert locked.get(path, auth=None).json() == {"status": "ok"}


def test_every_response_forbids_foreign_script_and_framing(site, locked):
    for response in [*map(site.get, READS), locked.get("/", auth=None)]:
        policy = response.headers["content-security-policy"].split("; ")
        assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
        assert response.headers["x-content-type-options"] == "nosniff"
        assert "access-control-allow-origin" not in response.headers


def test_a_large_body_is_refused_with_or_without_its_length(site):
    body = b" " * (MAX_BODY + 1)
    assert site.post("/api/runs", content=body).status_code == 413
    assert site.post("/api/runs", content=iter([body])).status_code == 413


def test_a_request_that_is_dropped_halfway_starts_nothing(site):
    with socket.create_connection(("127.0.0.1", urlsplit(site.url).port)) as connection:
        connection.sendall(b"POST /api/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20\r\n\r\n")
    assert site.get("/api/runs").json()["runs"] == []
