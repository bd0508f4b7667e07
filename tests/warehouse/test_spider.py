"""Two published systems' SQL on Spider, against the verdicts of Spider's own evaluator."""

import csv

import runner
from tests.support.spider import SYSTEMS, write_spider_project


def test_every_difference_from_spiders_evaluator_is_an_extra_column_or_a_tie(tmp_path, cli, shared):
    folder = shared / "data" / "spider"
    write_spider_project(tmp_path, shared)
    assert cli("run", "spider.yaml").returncode == 1

    with (folder / "questions.csv").open() as stream:
        official = {(row["id"], s): row[f"{s}_correct"] == "1" for row in csv.DictReader(stream) for s in SYSTEMS}
    report = runner.read(db=tmp_path / "results" / "evals.db")
    assert (report.totals.passed, report.totals.failed, report.totals.total) == (929, 141, len(official))
    assert not any(official[each.case, each.target] for each in report.outcomes(status="FAIL"))

    def reason(outcome):
        trace = report.trace(outcome)
        if len(trace.reply.rows[0]) > len(trace.reference_rows[0]):
            return "extra column"
        return "tie" if "rows that tie" in " ".join(outcome.warnings) else "unexplained"

    ours_alone = [each for each in report.outcomes(status="PASS") if not official[each.case, each.target]]
    assert sorted(map(reason, ours_alone)) == ["extra column"] * 5 + ["tie"] * 9
