"""Reference SQL on FoodMart gives the sums that Saiku publishes, through the real command."""

import csv
import json

from sqlalchemy import NullPool, create_engine

TABLES = {
    "sales_fact_1997": {
        "product_id": "INT",
        "store_id": "INT",
        "store_sales": "DECIMAL(10, 4)",
        "unit_sales": "FLOAT8",
    },
    "product": {"product_id": "INT", "product_class_id": "INT"},
    "product_class": {"product_class_id": "INT", "product_family": "TEXT"},
    "store": {"store_id": "INT", "store_state": "TEXT"},
}
PUBLISHED = {
    "SELECT SUM(store_sales), SUM(unit_sales) FROM sales_fact_1997": [{"Store Sales": 565238.13, "Units": 266773}],
    """SELECT product_family, SUM(store_sales) AS store_sales, SUM(unit_sales) AS unit_sales
       FROM sales_fact_1997 JOIN product USING (product_id) JOIN product_class USING (product_class_id)
       GROUP BY 1 ORDER BY store_sales DESC""": [
        {"Product Family": "Food", "Store Sales": 409035.59, "Unit Sales": 191940},
        {"Product Family": "Non-Consumable", "Store Sales": 107366.33, "Unit Sales": 50236},
        {"Product Family": "Drink", "Store Sales": 48836.21, "Unit Sales": 24597},
    ],
    "SELECT store_state, SUM(store_sales) FROM sales_fact_1997 JOIN store USING (store_id) GROUP BY 1": [
        {"State": "WA", "Sales": 263793.22},
        {"State": "CA", "Sales": 159167.84},
        {"State": "OR", "Sales": 142277.07},
    ],
}


def load(url, folder):
    with create_engine(url, poolclass=NullPool).begin() as connection:
        for table, columns in TABLES.items():
            connection.exec_driver_sql(f"CREATE TABLE {table} ({', '.join(map(' '.join, columns.items()))})")
            with (folder / f"{table}.csv").open(newline="") as stream:
                values = ", ".join(str(tuple(row[name] for name in columns)) for row in csv.DictReader(stream))
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES {values}")


def test_the_published_sums_pass_and_a_cent_more_fails(shared, url, tmp_path, cli):
    load(url, shared / "data/foodmart")
    replies = [*PUBLISHED.items(), (next(iter(PUBLISHED)), [{"Store Sales": 565238.14, "Units": 266773}])]
    cases = [{"name": str(n), "question": "?", "referenceSql": sql} for n, (sql, _) in enumerate(replies)]
    config = {"warehouses": {"foodmart": {"url": url}}, "targets": {"saiku": {"type": "replay", "file": "sums.json"}}}
    (tmp_path / "evals.yaml").write_text(json.dumps(config))
    (tmp_path / "foodmart.yaml").write_text(json.dumps({"name": "foodmart", "cases": cases}))
    (tmp_path / "sums.json").write_text(json.dumps([{"case": n, "rows": rows} for n, (_, rows) in enumerate(replies)]))

    done = cli("run", "foodmart.yaml", "--format", "json")

    [suite] = json.loads(done.stdout)["suites"]
    assert [each["status"] for each in suite["outcomes"]] == ["PASS", "PASS", "PASS", "FAIL"]
