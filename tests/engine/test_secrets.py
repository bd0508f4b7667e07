"""Secrets reach no stored or printed output, and masking them never changes a verdict."""

import html
import json
import os
from random import Random
from urllib.parse import quote

import pytest

from runner.core.secrets import Secrets, restore
from runner.core.text import clip
from tests.support.project import case, echo, report, verdicts, write_config, write_suite
from tests.support.server import Response, Server

TOKEN = "sk+9f/Qz=77&aé-live"
TENANT = "acme-retail"


def everything(folder, *commands):
    """All that was printed and stored."""
    files = (path.read_bytes().decode(errors="replace") for path in (folder / "results").rglob("*") if path.is_file())
    return "".join([*files, *(each.stdout + each.stderr for each in commands)])


def statuses(cli):
    return [status for *_, status in verdicts(report(cli))]


def with_env(**variables):
    return {"env": os.environ | variables}


def test_a_secret_is_masked_in_any_mix_of_escapes_and_when_it_is_cut():
    escapes = [
        *(str, lambda char: quote(char, safe=""), lambda char: quote(quote(char, safe="")), html.escape),
        *(lambda char: f"\\u{ord(char):04X}", lambda char: f"\\\\u{ord(char):04x}", lambda char: f"&#x{ord(char):x};"),
    ]
    secrets, random = Secrets([TOKEN]), Random(0)
    for _ in range(300):
        spelled = [char if char.isalnum() and char.isascii() else random.choice(escapes)(char) for char in TOKEN]
        text = f"bad {''.join(spelled)}!"
        assert secrets.may_be_in(json.dumps(text, ensure_ascii=False).encode())
        assert secrets.mask(text) == "bad ***!"
        assert secrets.mask(clip(text, random.randrange(4 + len("".join(spelled[:8])), len(text) - 1))) == "bad ***…"
    assert secrets.mask(TOKEN[:-1] + "X") == TOKEN[:-1] + "X"


def test_a_tagged_secret_is_put_back_only_where_it_is_known():
    value = {"rows": [{TENANT: f"{TOKEN} of {TENANT}", "bold": "***a***"}]}
    tagged = Secrets([TOKEN, TENANT]).tag(value)
    assert TOKEN not in str(tagged)
    assert restore(tagged, [TOKEN, f"How did '{TENANT}' do?"]) == value
    assert restore(tagged, ["another-tenant"]) == tagged


def test_an_error_that_echoes_the_token_in_escapes_is_masked(cli, tmp_path):
    body = json.dumps({"error": f"bad token {TOKEN}"}).replace("+", "\\u002B")
    with Server(lambda request: Response(body, status=401)) as agent:
        write_config(tmp_path, {"a": (agent, {"headers": {"Authorization": "Bearer ${T}"}})})
        write_suite(tmp_path, 1)
        seen = everything(tmp_path, cli("run", **with_env(T=TOKEN)))
    assert ("bad token ***" in seen, "9f/Qz" in seen) == (True, False)


def test_secrets_in_params_and_in_a_matrix_are_not_stored(cli, tmp_path):
    params = {"a": "${API_KEY_PROD}", "b": "${PLAIN}", "c": "Server=x;Password=hush-3;Db=y", "d": "${MY_KEY:-hush-4}"}
    matrix = {"headers.X-Api-Key": ["hush-5", "hush-6"], "params.mode": ["fast"]}
    with Server(lambda request: echo(request, steps=[{"tool": "t", "input": request.json["params"]["a"]}])) as agent:
        write_config(tmp_path, {"t": (agent, {"params": params, "matrix": matrix})})
        write_suite(tmp_path, 1)
        done = cli("run", **with_env(API_KEY_PROD="hush-1-long", PLAIN="hush-2"))
        assert {request.headers["x-api-key"] for request in agent.requests} == {"hush-5", "hush-6"}
    seen = everything(tmp_path, done, cli("export", "latest"))
    assert ("hush" in seen, "${PLAIN}" in seen) == (False, True)
    assert [target for _, target, *_ in verdicts(report(cli))] == ["t-1-fast", "t-2-fast"]


def test_secrets_among_the_arguments_of_a_command_are_not_stored(cli, tmp_path):
    secret = ["--api-key", "hush-1-long", "--token=hush-2-long", "-H", "Authorization: Bearer hush-3-long"]
    plain = ["--url=https://host/?key=hush-4-long", "--model", "the-big-model", "--secret", "{{case}}"]
    write_config(tmp_path, {"a": {"type": "command", "command": ["echo", *secret, *plain]}})
    write_suite(tmp_path, [case(0, expectedAnswerContains=["hush-1-long --token=hush-2-long", "--secret case-0"])])
    done = cli("run")
    seen = everything(tmp_path, done, cli("export", "latest"))
    assert ("hush" in seen, "the-big-model" in seen, "--secret case-0" in seen) == (False, True, True)


def test_a_secret_in_vars_gets_a_warning(cli, tmp_path):
    write_config(tmp_path, {"a": {"type": "command", "command": ["echo", "hi"]}})
    write_suite(tmp_path, [case(0, vars={"apiToken": "hush-1-long", "tenant": "acme-retail", "token": "x"})])
    said = cli("validate").stdout
    assert ('"apiToken", which looks like a secret' in said, "1 warning" in said, "hush" in said) == (True, True, False)


def test_a_variable_in_vars_is_sent_as_written_with_a_warning(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, [case(0, vars={"token": "${TENANT_TOKEN}"})])
        done = cli("run", **with_env(TENANT_TOKEN="hush-1-long"))
    assert agent.requests[0].json["vars"] == {"token": "${TENANT_TOKEN}"}
    assert 'a variable in "token", which is sent as written' in done.stderr


def test_a_secret_in_the_description_of_a_suite_is_masked(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": (agent, {"headers": {"X-Tenant-Key": TENANT}})})
        write_suite(tmp_path, 1, description=f"For {TENANT}")
        seen = everything(tmp_path, cli("run"), cli("rescore", "latest"))
    assert ("For ***" in seen, TENANT in seen) == (True, False)


def test_resume_and_compare_see_a_variable_change_unless_it_is_a_secret(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"a": (agent, {"params": {"mode": "${MODE}", "k": "${API_KEY_PROD}"}})})
        write_suite(tmp_path, 1)
        cli("run", "--label", "first", **with_env(MODE="fast", API_KEY_PROD="the-first-key"))
        assert cli("resume", "first", **with_env(MODE="fast", API_KEY_PROD="the-second-key")).returncode == 0
        changed = with_env(MODE="slow", API_KEY_PROD="the-first-key")
        assert "a change to targets.a.params" in cli("resume", "first", **changed).stderr
        cli("run", **changed)
    assert "params.mode" in cli("compare", "first", "latest").stdout


@pytest.fixture
def tenant_run(cli, tmp_path):
    with Server(lambda request: echo(request, rows=[{"tenant": TENANT}], answer=f"{TENANT} grew")) as agent:
        write_config(tmp_path, {"a": (agent, {"headers": {"X-Tenant-Key": "${TENANT}"}})})
        cases = [
            case(0, expectedAnswerContains=None, expectedRows=[{"tenant": TENANT}]),
            case(1, expectedAnswerContains=["acme"]),
            case(2, expectedAnswerContains=["shrank"]),
            case(3, expectedAnswerContains=["grew"], question=f"How is {TENANT}?"),
        ]
        write_suite(tmp_path, cases)
        done = cli("run", "--label", "live", **with_env(TENANT=TENANT))
        assert statuses(cli) == ["PASS", "PASS", "FAIL", "PASS"]
        assert f"How is {TENANT}?" in [request.json["question"] for request in agent.requests]
    return done


def test_masking_never_changes_a_verdict(cli, tmp_path, tenant_run):
    rescored = cli("rescore", "live", **with_env(TENANT=TENANT))
    assert statuses(cli) == ["PASS", "PASS", "FAIL", "PASS"]
    assert TENANT not in everything(tmp_path, tenant_run, rescored, cli("export", "latest"), cli("bundle", "latest"))
    cli("rescore", "live")  # without the variable, only a case that holds the whole secret can put it back
    assert statuses(cli) == ["PASS", "DEGRADED", "FAIL", "PASS"]
    assert "changed" not in cli("compare", "live", "latest").stdout.replace("0 changed", "")


def test_a_case_is_never_asked_with_its_secret_still_masked(cli, tenant_run):
    assert cli("resume", "live", **with_env(TENANT=TENANT)).returncode == 1
    assert 'the secret in case "case-0"' in cli("resume", "live", **with_env(TENANT="another-tenant")).stderr


def test_a_run_that_stored_its_values_in_clear_resumes_and_compares_without_showing_them(cli, tmp_path, db):
    params, env = {"k": "${API_KEY_PROD}", "c": "Server=x;Password=hush-2"}, with_env(API_KEY_PROD="hush-1-long")
    with Server(echo) as agent:
        write_config(tmp_path, {"a": (agent, {"params": params})})
        write_suite(tmp_path, 1)
        cli("run", "--label", "old", **env)
        as_released = "json_set(json_remove(plan, '$.settingDigests'), '$.config.targets.a.params', json(?))"
        db.execute(f"UPDATE runs SET plan = {as_released}", (json.dumps(params | {"k": "hush-1-long"}),))
        assert cli("resume", "old", **env).returncode == 0
        cli("run", **env)
    compared = cli("compare", "old", "latest").stdout
    assert ("Candidate" in compared, "hush" in compared) == (True, False)
