import json
import subprocess

import pytest

from runner.core.config import Config, Limits
from runner.engine.settings import share_of
from runner.targets.http import HttpConfig
from tests.support.project import echo, number, report, verdicts, write_config, write_suite
from tests.support.server import Server


@pytest.fixture
def agent(tmp_path):
    with Server(lambda request: {"answer": "no"} if number(request) % 7 == 0 else echo(request)) as server:
        write_config(tmp_path, {"a": server, "b": server})
        write_suite(tmp_path, 40, "large")
        write_suite(tmp_path, 1, "tiny")
        yield server


def shard(cli, index, count, name=None, *flags):
    cli("run", "--shard", f"{index}/{count}", "--db", name or f"{index}.db", *flags)
    return name or f"{index}.db"


def test_merged_shards_are_the_run_of_one_machine_however_often_they_are_merged(cli, tmp_path, agent):
    shards = [shard(cli, index, 3, None, "--repeats", 2) for index in (3, 1, 2)]
    assert len(agent.requests) == 41 * 2 * 2
    assert cli("run", "--repeats", 2, "--db", "whole.db").returncode == 1
    whole = report(cli, "latest", "--db", "whole.db")
    assert (tmp_path / "results" / whole["runId"] / "report.json").exists()

    for order in (shards, shards[::-1]):
        assert cli("merge", *order).returncode == 1
        merged = report(cli)
        assert verdicts(merged) == verdicts(whole)
        assert [suite["accuracyInterval"] for suite in merged["suites"]] == [
            suite["accuracyInterval"] for suite in whole["suites"]
        ]
    assert len(json.loads(cli("runs", "--format", "json").stdout)["runs"]) == 1


def test_shards_may_share_a_database_with_each_other_and_their_merge(cli, agent):
    for index in (1, 2):
        shard(cli, index, 2, "results/evals.db")
    assert cli("merge", "results/evals.db").returncode == 1
    assert report(cli)["totals"]["total"] == 82


def test_a_shard_with_no_case_says_so_and_merges(cli, agent):
    done = [cli("run", "--case", "tiny/*", "--shard", f"{index}/2", "--db", f"{index}.db") for index in (1, 2)]
    [empty] = [each for each in done if "no case falls in this shard" in each.stdout]
    assert empty.returncode == 2
    cli("merge", "1.db", "2.db")
    assert report(cli)["totals"]["total"] == 2


def test_what_is_not_one_whole_sweep_is_refused_by_name(cli, tmp_path, agent):
    def refusal(*shards):
        done = cli("merge", *shards)
        assert done.returncode == 2
        return done.stderr

    first, again, cut = shard(cli, 1, 2), shard(cli, 1, 2, "again.db"), shard(cli, 2, 2, "cut.db", "--max-time", "1ms")
    cli("run", "--db", "whole.db")
    write_suite(tmp_path, 41, "large")
    other = shard(cli, 2, 2, "other.db")

    assert "missing shard 2/2" in refusal(first)
    assert "again.db) overlaps shard 1/2" in refusal(first, again)
    assert "cut.db) is interrupted" in refusal(first, cut)
    assert all(words in refusal(first, other) for words in ("other.db", "unrelated"))
    assert "whole.db holds no shard" in refusal(first, "whole.db")
    assert not (tmp_path / "results/evals.db").exists()


def test_shards_divide_the_limits_that_were_declared():
    own = HttpConfig(type="http", url="http://127.0.0.1", limits=Limits(requests_per_minute=90))
    config = Config(targets={"a": own}, limits={"account": Limits(concurrency=10, tokens_per_minute=300)})
    share = share_of(config, 3)
    assert share.limits_of(share.targets["a"]).model_dump() == Limits(requests_per_minute=30).model_dump()
    assert share.limits["account"].model_dump() == Limits(concurrency=3, tokens_per_minute=100).model_dump()


def test_a_shard_of_an_earlier_commit_is_refused(cli, tmp_path, agent):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "init", "--quiet"], cwd=tmp_path, check=True)
    for index in (1, 2):
        subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", f"Change {index}"], cwd=tmp_path, check=True)
        shard(cli, index, 2)
    done = cli("merge", "1.db", "2.db")
    assert (done.returncode, done.stderr.count("ran at commit")) == (2, 2)


def test_a_second_merge_does_not_drop_its_baseline(cli, agent):
    shards = [shard(cli, index, 2, None, "--min-pass-rate", 0) for index in (1, 2)]
    assert cli("merge", *shards).returncode == 0
    done = cli("merge", *shards, "--baseline", "latest")
    assert (done.returncode, "cannot be their baseline" in done.stderr) == (2, True)
