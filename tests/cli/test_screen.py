import json
from pathlib import Path

import pytest

from tests.support.project import write_config, write_suite
from tests.support.trackers import FIELD, TEXT, read, store_field

EXAMPLE = Path(__file__).parents[2] / "examples" / "tracker.yaml"
AGENT = """
def ask(request):
    return request["question"] if int(request["case"].removeprefix("case-")) < request["params"]["passes"] else "no"
"""


def test_the_example_is_useful_as_it_stands(cli, tmp_path):
    shown = cli("screen", EXAMPLE)
    assert (shown.returncode, shown.stderr) == (0, "")
    for words in ("are a prior", "missing", "rests on", "glm-5.2: structured output not stated", "for long_context"):
        assert words in shown.stdout
    found = json.loads(cli("screen", EXAMPLE, "--format", "json").stdout)
    assert found["shortlist"] == ["gpt-5.5", "gemini-3.1-pro-preview", "claude-sonnet-4-6"]
    assert {"name": "glm-5.2", "eligible": False, "failedGates": ["structuredOutput"]}.items() <= found["models"][
        -1
    ].items()
    assert not {"correlation", "revisedWeights"} & found.keys()
    assert not list(tmp_path.iterdir())


def test_once_round_the_loop(cli, tmp_path):
    def screen(*flags):
        return json.loads(cli("screen", "tracker.yaml", "--format", "json", *flags).stdout)

    read(tmp_path)
    (tmp_path / "agent.py").write_text(AGENT)
    agents = {m: {"type": "python", "function": "agent:ask", "params": {"passes": row[3]}} for m, row in FIELD.items()}
    write_config(tmp_path, agents)
    write_suite(tmp_path, 20)

    assert [suite["target"] for suite in screen("--run")["suites"]] == screen()["shortlist"]
    few = screen("--against", "latest", "--write-weights")
    assert (few["correlation"]["n"], few["weightsWritten"], few["revisedWeights"]) == (3, False, few["weights"])

    assert cli("screen", "tracker.yaml", "--run", "--shortlist", 8).returncode == 1
    text = cli("screen", "tracker.yaml", "--against", "latest").stdout
    for words in ("a fit on 8 models", "Leave-one-out gain: +", "understates", "Kendall", "round 2"):
        assert words in text
    assert (tmp_path / "tracker.yaml").read_text() == TEXT

    many = screen("--against", "latest", "--write-weights")
    assert (screen()["weights"], screen()["basis"]) == (
        pytest.approx(many["revisedWeights"], abs=1e-4),
        {"kind": "fit", "models": 8},
    )
    assert [(each["round"], each["tracker"]) for each in screen("--rounds")["rounds"]] == [(2, TEXT), (1, TEXT)]


def test_a_round_outlives_its_run(cli, db, tmp_path):
    read(tmp_path)
    run = store_field(db)
    cli("screen", "tracker.yaml", "--against", run.id)
    assert cli("delete", run.id, "--yes").returncode == 0
    assert run.id in cli("screen", "--rounds").stdout


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (TEXT.replace("0.50", "-1"), [], 'tracker.yaml:8: INVALID_VALUE: "weight" must be greater than or equal to 0'),
        (TEXT, ["--write-weights"], "needs --against"),
        (TEXT, ["--against", "latest"], "there is no database"),
        (TEXT, ["--run"], "no target for the shortlisted m2, m4, m7"),
        (TEXT + "gates: {toolCalling: true}", ["--run"], "the shortlist is empty"),
    ],
    ids=["weight", "write", "database", "targets", "empty"],
)
def test_refusals(cli, tmp_path, text, flags, message):
    (tmp_path / "tracker.yaml").write_text(text)
    write_config(tmp_path, {"demo": {"type": "demo"}})
    refused = cli("screen", "tracker.yaml", *flags)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert message in refused.stderr


def test_a_name_cannot_drive_the_terminal(cli, tmp_path):
    read(tmp_path, TEXT.replace("name: m2", r'name: "m\e[31m\n2"'))
    shown = cli("screen", "tracker.yaml").stdout
    assert "\x1b" not in shown
    assert r"m\x1b[31m\n2" in shown
