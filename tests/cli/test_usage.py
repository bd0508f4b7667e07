"""What every command has in common: its help, and what it says about a mistake."""

import json
import os
import re
import subprocess

import pytest
import typer

from runner import Options
from runner.cli import COMMANDS, application, options
from runner.cli._groups import to_options, with_groups

SUITE = "name: s\ncases:\n  - {name: a, question: Will it rain, expectedIntent: QUERY}\n"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "evals.yaml").write_text("targets: {demo: {type: demo}}")
    (tmp_path / "suites").mkdir()
    (tmp_path / "suites" / "weather.eval.yaml").write_text(SUITE)
    return tmp_path


@pytest.mark.parametrize("name", [name for names in COMMANDS.values() for name in names])
def test_help_gives_every_flag_whole(name, capsys, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 80)
    command = typer.main.get_command(application([name])).commands[name]
    command.get_help(typer.Context(command, info_name=name))
    text = capsys.readouterr().out
    for param in command.params:
        assert param.help.endswith("."), param.name
        assert all(flag in text for flag in param.opts if flag.startswith("-"))
    assert not re.search(r"…|\[\[|None", text)
    assert name == "serve" or "--format" in text


def test_a_flag_added_to_a_group_reaches_the_command_and_its_options():
    class Flags(options.ClusterFlags):
        repeats: options.Repeats = 1

    def command(flags: Flags):
        built.append(to_options(flags))

    built, app = [], typer.Typer()
    app.command()(with_groups(command))
    app(["--repeats", "3", "--workers", "2"], standalone_mode=False)
    assert built == [Options(repeats=3, workers=2)]


def test_help_is_found_in_the_usual_ways(cli):
    assert re.search(r"--version .* Print the version\.", cli("-h").stdout)
    assert "<bool>" not in cli("--help").stdout + cli("runs", "--help").stdout
    assert cli("help", "runs").stdout == cli("runs", "--help").stdout
    bare = cli()
    assert (bare.returncode, bare.stdout) == (2, "")
    assert "─ Running ─" in bare.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", "no such command 'rnu'; did you mean 'run'?"),
        ("run --repeat 2", 'no such option: --repeat; did you mean "--repeats"?'),
        ("run --repeats 0", "--repeats: must be greater than or equal to 1"),
        ("run --min-pass-rate 90", "--min-pass-rate: must be less than or equal to 1"),
        ("run --out evals.yaml", "--out: dir 'evals.yaml' is a file"),
        ("run --baseline-rule worse", "--baseline-rule and --margin have no effect without --baseline"),
        ("run weather", 'there is no such file or folder; did you mean "suites/weather.eval.yaml"?'),
        ("report", "missing argument 'RUN'"),
        ("unarchive latest", "latest is never an archived run"),
    ],
)
def test_a_mistake_is_told_before_anything_runs(cli, project, arguments, message):
    done = cli(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: ")
    assert message in done.stderr
    assert not (project / "results").exists()


def test_a_folder_or_target_in_place_of_a_run_is_put_right(cli, project):
    done = cli("run", "--out", "old", "--min-pass-rate", "0")
    assert "PASSED (exit 0): every gate held; the gates allow 1 failure" in done.stdout
    run = json.loads((project / "old" / "report.json").read_text())["runId"]
    assert 'did you mean "old/report.json"?' in cli("run", "--baseline", "old").stderr
    assert f'did you mean "{run}:demo"?' in cli("compare", "demo", "latest").stderr
    assert "too few to detect any gap" in cli("compare", "latest", "latest").stdout


def test_an_absent_config_is_listed_like_any_other_error(cli, project):
    (error,) = json.loads(cli("validate", "-c", "absent.yaml", "--format", "json").stdout)["errors"]
    assert (error["code"], error["file"]) == ("UNREADABLE_FILE", "absent.yaml")
    assert cli("run", "-c", "absent.yaml").stderr.startswith("error: there is no config file at absent.yaml;")


def test_a_damaged_database_gives_no_traceback(cli, project):
    cli("run")
    with (project / "results" / "evals.db").open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * (os.fstat(file.fileno()).st_size - 4096))
    done = cli("report", "latest")
    assert done.returncode == 2
    assert re.fullmatch(r"error: .*database.*\n", done.stderr)


@pytest.mark.parametrize("argument", ["schema", "--help"])
def test_a_closed_pipe_is_not_taken_for_a_failed_gate(cli, argument):
    reader, writer = os.pipe()
    os.close(reader)
    done = cli(argument, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_init_lists_its_files_as_json(cli, tmp_path):
    files = json.loads(cli("init", "new", "--format", "json").stdout)["files"]
    assert "new/evals.yaml" in files
    assert all((tmp_path / file).is_file() for file in files)


def test_a_night_can_be_planned_without_being_run(cli, project):
    assert "1 case x 1 target x 1 repeat" in cli("nightly", "--dry-run").stdout
    assert not list(project.glob("results/*/report.json"))
