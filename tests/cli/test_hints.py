"""A suggested command works as it is printed."""

import html
import re
import shlex

import pytest

from tests.support.project import echo, slow_echo, write_config, write_suite
from tests.support.server import Server
from tests.support.serving import serving

ELSEWHERE = ("--db", "my runs.db")


@pytest.mark.parametrize("format", ["text", "summary", "html"])
def test_the_command_that_finishes_a_run_names_its_database_and_config(cli, tmp_path, format):
    with Server(slow_echo(0.05)) as agent:
        write_config(tmp_path, {"t": (agent, {"limits": {"concurrency": 1}})})
        write_suite(tmp_path, 3)
        (tmp_path / "evals.yaml").rename(tmp_path / "other.yaml")
        flags = ("-c", "other.yaml", "--out", "out", "--format", "text" if format == "html" else format)
        said = cli("run", *ELSEWHERE, *flags, "--max-time", "1ms").stdout
        if format == "html":
            said = (tmp_path / "out" / "report.html").read_text()
        hint = html.unescape(re.search("evalrunner (resume [^<\n]+)", said)[1])
        assert cli(*shlex.split(hint), "--max-time", "1h").returncode == 0


def test_the_command_that_lists_runs_names_the_database_and_its_times_name_their_zone(cli, tmp_path):
    with Server(echo) as agent:
        write_config(tmp_path, {"t": agent})
        write_suite(tmp_path, 1)
        cli("run", *ELSEWHERE)
    hint = re.search("`evalrunner (.+)`", cli("report", "nothing", *ELSEWHERE).stderr)[1]
    assert re.search(r"\d\d:\d\d \S+ +completed", cli(*shlex.split(hint)).stdout)


def test_the_commands_on_the_empty_pages_work_in_their_order(cli, tmp_path):
    def commands(path):
        lines = html.unescape(re.search("<pre>(.*?)</pre>", site.get(path).text, re.DOTALL)[1]).splitlines()
        return [shlex.split(line)[1:] for line in lines]

    with serving(tmp_path, *ELSEWHERE) as site:
        (init, run), (tracker, screen, record) = commands("/"), commands("/screening")
        for command in (init, [*run, "--case", "last-month"], tracker):
            assert cli(*command).returncode == 0
        assert "1/1 passed" in site.get("/runs").text
    for command in (screen, record):  # these need the reader's own targets, so only their flags are checked
        assert cli(*command, "--help").returncode == 0


def test_a_named_case_that_is_not_for_a_chosen_target_is_pointed_out(cli, tmp_path):
    target = {"type": "command", "command": ["echo", "hello"]}
    write_config(tmp_path, {"a": target, "b": target})
    check = {"question": "Hi?", "expectedAnswerContains": "hello"}
    write_suite(tmp_path, [{"name": "one", "targets": ["a"], **check}, {"name": "both", **check}])
    assert "b is not asked s/one, whose `targets`" in cli("run", "--case", "one", "--case", "both").stderr
    assert "warning" not in cli("run").stderr
