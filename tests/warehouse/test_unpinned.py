"""A clock that cannot be pinned is a warning, through the real command."""

import json

from tests.support.warehouse import on


@on("postgresql")
def test_a_clock_that_cannot_be_pinned_gets_a_warning(url, cli, tmp_path):
    untyped, pinned = (f"SELECT count(*) FROM sales WHERE day >= {day}" for day in ("'today'", "current_date + 99"))
    references = {"a": untyped, "b": pinned, "c": pinned}
    cases = [{"name": name, "question": "?", "referenceSql": sql} for name, sql in references.items()]
    replies = [{"case": name, "sql": sql} for name, sql in {"a": pinned, "b": untyped, "c": pinned}.items()]
    target = {"type": "replay", "file": "replies.json", "runSql": True}
    (tmp_path / "evals.yaml").write_text(json.dumps({"warehouses": {"shop": {"url": url}}, "targets": {"t": target}}))
    (tmp_path / "s.yaml").write_text(json.dumps({"name": "s", "asOf": "2025-03-01", "cases": cases}))
    (tmp_path / "replies.json").write_text(json.dumps(replies))

    [suite] = json.loads(cli("run", "s.yaml", "--format", "json").stdout)["suites"]
    checked = cli("validate", "s.yaml", "--references")

    why = "may read the real clock, because asOf cannot pin 'today'; use CURRENT_DATE or :as_of"
    found = [[each for each in outcome.get("warnings", []) if "clock" in each] for outcome in suite["outcomes"]]
    assert found == [[f"the reference {why}"], [f"the reply's SQL {why}"], []]
    assert (checked.stdout + checked.stderr).count("UNPINNED_CLOCK") == 1
