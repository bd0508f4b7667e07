"""Live ground truth, on a real SQLite file."""

import sqlite3
from contextlib import closing

import anyio
import pytest

from runner.core.config import WarehouseConfig
from runner.core.errors import Fault
from runner.core.reply import Reply
from runner.scoring import references
from runner.scoring.rows import ties
from runner.scoring.scorer import Reference, Scorer
from runner.warehouse import Warehouse, Warehouses
from tests.support.scoring import case, messages

pytestmark = pytest.mark.anyio

TOTALS = {"A": 70, "B": 55, "C": 55, "D": 10}
ALL = "SELECT shop, total FROM sales"
SUM = "SELECT sum(total) AS total FROM sales"


def shops(names):
    return [{"shop": name, "total": TOTALS[name]} for name in names]


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.queries = []
        self.change("CREATE TABLE sales (shop, total)")
        self.change(f"INSERT INTO sales VALUES {', '.join(map(str, TOTALS.items()))}")
        self.open()

    def open(self, **settings):
        self.warehouses = Warehouses({"shop": WarehouseConfig(url="sqlite:///shop.db", **settings)}, self.folder)
        self.scorer = Scorer(self.warehouses, self.folder)

    def change(self, sql):
        with closing(sqlite3.connect(self.folder / "shop.db")) as db, db:
            db.execute(sql)

    async def score(self, sql, rows, meanwhile=None, **fields):
        asked = case(referenceSql=sql, **fields)
        reference = await self.scorer.reference(asked, None, None)
        if meanwhile:
            self.change(meanwhile)
        return await self.scorer.score(asked, Reply(rows=rows), 1, reference)


@pytest.fixture
async def shop(tmp_path, monkeypatch):
    shop, query = Shop(tmp_path), Warehouse.query
    monkeypatch.setattr(
        Warehouse, "query", lambda self, sql, *more: shop.queries.append(sql) or query(self, sql, *more)
    )
    yield shop
    await shop.warehouses["shop"].aclose()


@pytest.mark.parametrize(
    ("sql", "fields", "rows", "status"),
    [
        (ALL, {}, shops("DCBA"), "PASS"),
        (ALL, {"orderMatters": True}, shops("DCBA"), "FAIL"),
        (f"SELECT * FROM ({ALL} ORDER BY total)", {}, shops("ABCD"), "PASS"),
        (f"{ALL} ORDER BY total DESC", {}, shops("ACBD"), "PASS"),
        (f"{ALL} ORDER BY total DESC", {}, shops("DBCA"), "FAIL"),
        (f"{ALL} ORDER BY total DESC, shop", {}, shops("ACBD"), "FAIL"),
        (f"{ALL} ORDER BY total DESC", {"orderMatters": False}, shops("DBCA"), "PASS"),
        ("SELECT 0.1 + 0.2 AS v", {}, [{"v": 0.3}], "PASS"),
        ("SELECT 0.1 + 0.2 AS v", {"tolerance": {}}, [{"v": 0.3}], "FAIL"),
        ("SELECT 0.3 AS v", {}, [{"v": 0.300001}], "FAIL"),
        ("SELECT 1000000000000 AS id", {}, [{"id": 1000000000001}], "FAIL"),
        (SUM, {"tolerance": {"relative": 0.01}}, [{"total": 191}], "PASS"),
        (SUM, {}, [{"revenue": 190, "shops": 4}], "PASS"),
        (SUM, {"matchColumns": "name"}, [{"revenue": 190}], "FAIL"),
        ("SELECT a.shop, b.shop FROM sales a, sales b WHERE a.total - b.total = 60", {}, [{"shop": "D"}], "FAIL"),
    ],
)
async def test_the_defaults_of_reference_sql_and_their_overrides(shop, sql, fields, rows, status):
    assert (await shop.score(sql, rows, **fields)).status == status


@pytest.mark.parametrize(
    ("sql", "fields", "accepted", "refused"),
    [
        (f"{ALL} ORDER BY total DESC LIMIT 2", {}, ["AB", "AC"], ["AD", "BC", "CA", "ABC", "A"]),
        (f"{ALL} ORDER BY 2 DESC LIMIT 2", {"orderMatters": False}, ["CA", "BA"], ["BC", "AA"]),
        (f"{ALL} ORDER BY total DESC LIMIT 2 OFFSET 2", {}, ["BD", "CD"], ["BC", "AD"]),
        (f"{ALL} ORDER BY total DESC, shop LIMIT 2", {}, ["AB"], ["AC"]),
        (f"{ALL} ORDER BY -total", {}, ["ABCD", "ACBD"], ["BACD"]),
        (f"{ALL} LIMIT 2", {}, ["AB", "DC"], ["AA"]),
        ("SELECT shop, sum(total) FROM sales GROUP BY 1 ORDER BY sum(total) DESC LIMIT 2", {}, ["AB", "AC"], ["AD"]),
        ("SELECT shop FROM sales WHERE :as_of > '' ORDER BY total DESC LIMIT 2;", {}, ["AB", "AC"], ["AD", "CA"]),
    ],
)
async def test_any_of_the_rows_that_tie_is_right(shop, sql, fields, accepted, refused):
    for names in accepted:
        verdict = await shop.score(sql, shops(names), **fields)
        assert verdict.status == "PASS", names
        stored = Reference(rows=verdict.reference_rows)
        rescored = await shop.scorer.score(case(referenceSql=sql, **fields), Reply(rows=shops(names)), 1, stored)
        assert rescored.status == "PASS", names
    for names in refused:
        assert (await shop.score(sql, shops(names), **fields)).status == "FAIL", names


async def test_an_ambiguous_reference_is_pointed_out(shop, monkeypatch):
    assert "ambiguous" in (await shop.score(f"{ALL} ORDER BY total DESC LIMIT 2", shops("AC"))).warnings[0]
    monkeypatch.setattr(ties, "MOST_TIED", 1)
    verdict = await shop.score(f"{ALL} LIMIT 1", shops("D"))
    assert (verdict.status, verdict.cause) == ("DEGRADED", "reference")
    assert "ambiguous" in verdict.mismatches[0].message


async def test_one_run_serves_everyone_while_it_is_fresh(shop):
    async with anyio.create_task_group() as group:
        for _ in range(20):
            group.start_soon(shop.score, SUM, [{"total": 190}])
    assert shop.queries == [SUM]


async def test_a_stale_result_is_run_again(shop):
    shop.open(freshFor=0.01)
    await shop.score(SUM, [{"total": 190}], meanwhile="DELETE FROM sales WHERE shop = 'D'")
    await anyio.sleep(0.02)
    assert (await shop.score(SUM, [{"total": 190}])).status == "FAIL"


async def test_a_mismatch_runs_it_again_before_the_agent_is_blamed(shop):
    verdict = await shop.score(SUM, [{"total": 1}])
    assert (verdict.status, verdict.reference_rows, shop.queries) == ("FAIL", [{"total": 190}], [SUM, SUM])


async def test_a_reply_that_matches_the_changed_reference_passes(shop):
    verdict = await shop.score(SUM, [{"total": 191}], meanwhile="INSERT INTO sales VALUES ('E', 1)")
    assert (verdict.status, verdict.reference_rows) == ("PASS", [{"total": 191}])
    assert "changed" in verdict.warnings[0]


@pytest.mark.parametrize("change", ["INSERT INTO sales VALUES ('E', 2)", "DROP TABLE sales"])
async def test_a_changed_reference_is_not_the_agents_fail(shop, change):
    verdict = await shop.score(SUM, [{"total": 191}], meanwhile=change)
    assert (verdict.status, verdict.cause) == ("DEGRADED", "reference")


async def test_the_same_rows_in_another_order_are_no_change(shop):
    assert (await shop.score(ALL, shops("A"), meanwhile="UPDATE sales SET rowid = -rowid")).status == "FAIL"


async def test_stored_rows_are_never_run_again(shop):
    verdict = await shop.scorer.score(case(referenceSql=SUM), Reply(rows=[]), 1, Reference(rows=[{"total": 1}]))
    assert (verdict.status, shop.queries) == ("FAIL", [])


async def test_each_as_of_has_its_own_result(shop):
    for day in ("2025-03-01", "2025-04-01"):
        assert (await shop.score("SELECT date('now') AS day", [{"day": day}], asOf=day)).status == "PASS"


async def test_a_broken_reference_is_degraded_unless_another_check_fails(shop):
    verdict = await shop.score("SELECT nope FROM sales", [])
    assert (verdict.status, verdict.cause) == ("DEGRADED", "reference")
    assert messages(verdict) == ["referenceSql: reference query failed to execute: no such column: nope"]
    assert (await shop.score("SELECT nope FROM sales", [], expectedChart="bar")).status == "FAIL"
    assert len(shop.queries) == 1


async def test_an_unknown_warehouse_is_degraded(shop):
    assert 'did you mean "shop"' in messages(await shop.score(SUM, [], warehouse="shops"))[0]


async def test_a_reference_over_the_row_cap_is_never_compared_in_part(shop):
    shop.open(maxRows=3)
    verdict = await shop.score(ALL, shops("ABC"))
    assert verdict.status == "DEGRADED"
    assert "maxRows" in verdict.mismatches[0].message


async def test_an_empty_reference_expects_no_rows_and_warns(shop):
    verdict = await shop.score(f"{ALL} WHERE 0", [])
    assert (verdict.status, len(verdict.warnings)) == ("PASS", 1)
    assert (await shop.score(f"{ALL} WHERE 0", shops("A"))).status == "FAIL"


async def test_only_so_many_results_are_kept(shop, monkeypatch):
    monkeypatch.setattr(references, "MOST_SOURCES", 2)
    for number in (1, 2, 1, 3, 1, 2):
        await shop.score(f"SELECT {number} AS n", [{"n": number}])
    assert [sql[7] for sql in shop.queries] == ["1", "2", "3", "2"]


async def test_only_so_many_rows_are_kept(shop, monkeypatch):
    monkeypatch.setattr(references, "MOST_ROWS", 1)
    for number in (1, 2, 1, 3, 1, 2):
        await shop.score(f"SELECT {number} AS n", [{"n": number}])
    assert [sql[7] for sql in shop.queries] == ["1", "2", "3", "2"]


class Runner:
    def __init__(self, result):
        self.result = result

    async def run_query(self, query, cube):
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


async def test_a_reference_query_runs_on_its_own_target_and_comes_before_expected_rows(shop):
    asked = case(referenceQuery={"measures": []}, expectedRows=shops("D"))
    runners = [Runner(shops("AB")), Runner(shops("BA")), Runner(Fault("down")), Runner(KeyError()), None]
    statuses = []
    for runner in runners:
        reference = await shop.scorer.reference(asked, None, runner)
        statuses.append((await shop.scorer.score(asked, Reply(rows=shops("AB")), 1, reference)).status)
    assert statuses == ["PASS", "FAIL", "DEGRADED", "DEGRADED", "SKIPPED"]


@pytest.mark.parametrize(("total", "status"), [(192, "PASS"), (189, "PASS"), (193, "FAIL")])
async def test_a_reply_may_match_either_result_of_a_reference_that_moved_within_tolerance(shop, total, status):
    verdict = await shop.score(SUM, [{"total": total}], "INSERT INTO sales VALUES ('E', 1)", tolerance={"absolute": 1})
    assert verdict.status == status


async def test_a_fresh_result_does_not_wait_for_a_second_look():
    running = anyio.Event()

    async def fetch():
        if source.latest.rows:
            running.set()
            await anyio.sleep_forever()
        return shops("A")

    source = references.ReferenceSource(fetch, 300)
    await source.fresh()
    await anyio.sleep(0.01)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(source.again)
        with anyio.fail_after(30):
            await running.wait()
            assert (await source.fresh()).rows == shops("A")
        tasks.cancel_scope.cancel()


@pytest.mark.parametrize(("column", "warned"), [("Total", False), ("totl", True)])
async def test_exact_columns_that_the_reference_lacks_get_a_warning(shop, column, warned):
    verdict = await shop.score(SUM, [{"total": 190}], tolerance={"absolute": 1}, exactColumns=[column])
    assert (
        verdict.warnings == ('exactColumns names "totl", which is no expected column; did you mean "total"?',) * warned
    )


TOP_TWO = f"{ALL} ORDER BY total DESC LIMIT 2"


@pytest.mark.parametrize(("names", "status"), [("AB", "PASS"), ("AC", "PASS"), ("AD", "FAIL"), ("BC", "FAIL")])
async def test_ties_at_a_limit_with_a_reused_name_or_in_prose(shop, names, status):
    relabelled = [{"label": name, "shop": TOTALS[name]} for name in names]
    assert (await shop.score(TOP_TWO, relabelled)).status == status
    widened = [{"label": name, "size": "big", "total": TOTALS[name]} for name in names]
    assert (await shop.score(TOP_TWO, widened)).status == status

    asked = case(referenceSql=TOP_TWO, rowsInAnswer=True)
    prose = Reply(answer=" and ".join(f"{name} sold {TOTALS[name]}" for name in names))
    reference = await shop.scorer.reference(asked, None, None)
    assert (await shop.scorer.score(asked, prose, 1, reference)).status == status


async def test_prose_may_state_the_rows_of_any_reference(shop):
    asked = case(referenceSql=[SUM, "SELECT count(*) FROM sales"], rowsInAnswer=True)
    reference = await shop.scorer.reference(asked, None, None)
    for reply, status in [
        (Reply(answer="4 shops"), "PASS"),
        (Reply(answer="5 shops"), "FAIL"),
        (Reply(answer="4 shops", rows=[{"n": 4}]), "PASS"),
        (Reply(answer="190 in all", rows=[{"n": 4}]), "FAIL"),
    ]:
        assert (await shop.scorer.run_and_score(asked, reply, 1, reference))[1].status == status


@pytest.mark.parametrize(("columns", "status"), [("shop", "PASS"), ("*", "FAIL")])
async def test_extra_columns_are_seen_in_an_empty_result(shop, columns, status):
    asked = case(referenceSql="SELECT shop FROM sales WHERE total < 0", extraColumns="fail")
    reply, reference = Reply(sql=f"SELECT {columns} FROM sales WHERE 0"), await shop.scorer.reference(asked, None, None)
    assert (await shop.scorer.run_and_score(asked, reply, 1, reference))[1].status == status


async def test_a_misspelt_sort_key_is_the_suites_fault(shop):
    verdict = await shop.score(f"{ALL} ORDER BY total DESC", shops("ACBD"), orderBy=["sales"])
    assert verdict.status != "FAIL"
    assert 'orderBy names "sales"' in verdict.warnings[0]


async def test_a_match_by_value_among_extra_columns_gets_a_warning(shop):
    count = "SELECT count(*) AS n FROM sales WHERE total = 70"
    assert "may be chance" in (await shop.score(count, [{"rank": 1, "orders": 500}])).warnings[0]
    assert not (await shop.score(count, [{"orders": 1}])).warnings
    assert not (await shop.score(count, [{"n": 1, "orders": 500}])).warnings
