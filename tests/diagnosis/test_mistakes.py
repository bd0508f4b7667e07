"""An audit may report only a mistake that some data would expose. Here that data is looked for, at random."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from runner.core.config import WarehouseConfig
from runner.core.suite import Case
from runner.diagnosis.mistakes import Mistakes
from runner.warehouse import Warehouses

pytestmark = pytest.mark.anyio

SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, city TEXT, age INTEGER NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers,
                     payer_id INTEGER REFERENCES customers, status TEXT NOT NULL, day DATE NOT NULL,
                     amount INTEGER NOT NULL CHECK (amount > 0), discount INTEGER);
CREATE TABLE items (order_id INTEGER NOT NULL REFERENCES orders, line INTEGER NOT NULL, quantity INTEGER NOT NULL,
                    price INTEGER NOT NULL, PRIMARY KEY (order_id, line));
"""
DAYS = ["2023-06-01", "2024-06-01", "2024-12-31", "2025-01-01", "2025-02-10", "2025-03-31", "2025-04-01"]
JOINED = "FROM orders o JOIN customers c ON c.id = o.customer_id"
OUTER = "FROM customers c LEFT JOIN orders o ON o.customer_id = c.id"

# Each query, with the mistakes that no data would expose in it.
HARMLESS = {
    "SELECT DISTINCT id, city FROM customers": ["DISTINCT"],
    "SELECT DISTINCT email FROM customers": ["DISTINCT"],
    "SELECT DISTINCT * FROM items": ["DISTINCT"],
    "SELECT DISTINCT order_id FROM items WHERE line = 1": ["DISTINCT"],
    f"SELECT DISTINCT o.id, c.city {JOINED}": ["DISTINCT"],
    "SELECT DISTINCT city, COUNT(*) FROM customers GROUP BY 1": ["DISTINCT"],
    "SELECT DISTINCT city FROM (SELECT city FROM customers GROUP BY city)": ["DISTINCT"],
    "SELECT email FROM customers WHERE id IN (SELECT DISTINCT customer_id FROM orders)": ["without DISTINCT"],
    "SELECT MAX(age) FROM (SELECT DISTINCT age FROM customers)": ["DISTINCT"],
    "SELECT DISTINCT city FROM customers UNION SELECT status FROM orders": ["without DISTINCT"],
    "SELECT DISTINCT age FROM customers ORDER BY age LIMIT 1": ["DISTINCT"],
    f"SELECT c.city, COUNT(DISTINCT o.id) {JOINED} GROUP BY c.city": ["COUNT(id)"],
    "SELECT order_id, COUNT(DISTINCT line) FROM items GROUP BY order_id": ["COUNT(line)"],
    "SELECT COUNT(DISTINCT CASE WHEN status = 'paid' THEN id END) FROM orders": ["in place of COUNT(DISTINCT"],
    "SELECT id, status FROM orders WHERE status = 'paid' UNION SELECT id, status FROM orders WHERE status = 'open'": [
        "UNION ALL"
    ],
    "SELECT id FROM orders WHERE status IS NOT NULL AND 1 = 1": ["without"],
    "SELECT id FROM orders WHERE amount > 0": ["without", ">="],
    "SELECT id FROM customers WHERE age > 20 AND age > 30": ["without age > 20", "age >= 20"],
    "SELECT id FROM orders WHERE discount IS NOT NULL AND discount > 1": ["without NOT", "without discount IS"],
    "SELECT AVG(discount) FROM orders WHERE discount IS NOT NULL": ["without"],
    "SELECT id FROM orders WHERE status IN ('paid', 'open') AND status <> 'void'": ["without status <>"],
    "SELECT id FROM orders WHERE strftime('%Y', day) = '2025' AND day >= '2024-06-01'": ["without day >="],
    "SELECT city FROM customers GROUP BY city HAVING COUNT(*) >= 1": ["without"],
    "SELECT id FROM orders WHERE customer_id IN (SELECT id FROM customers)": ["without"],
    "SELECT id FROM orders o WHERE EXISTS (SELECT 1 FROM customers c WHERE c.id = o.customer_id)": ["without"],
    f"SELECT o.id {JOINED} WHERE c.id = 1 AND o.customer_id = 1": ["without"],
    "WITH p AS (SELECT * FROM orders WHERE status = 'paid') SELECT id FROM p WHERE status = 'paid'": ["without"],
    "WITH p AS (SELECT id FROM orders WHERE status = 'paid') SELECT COUNT(*) FROM customers": ["without"],
    "WITH t AS (SELECT status, SUM(amount) s, COUNT(*) n FROM orders GROUP BY 1) SELECT status, n FROM t": ["AVG"],
    "SELECT SUM(CASE WHEN status = 'paid' THEN amount END) FROM orders WHERE status <> 'void'": ["without status <>"],
    "SELECT CASE WHEN age < 25 THEN 'a' WHEN age >= 25 AND age < 31 THEN 'b' END FROM customers": ["without age >= 25"],
    "SELECT id, SUM(amount), MAX(amount) FROM orders GROUP BY id": ["AVG", "MIN"],
    "SELECT SUM(amount) FROM orders WHERE id = 1": ["AVG"],
    f"SELECT c.id, MAX(c.age) {JOINED} GROUP BY c.id": ["MIN"],
    "SELECT status FROM orders GROUP BY status HAVING SUM(discount) > 0": ["AVG"],
    "SELECT o.id, c.city FROM orders o LEFT JOIN customers c ON c.id = o.customer_id": ["inner join"],
    f"SELECT c.id {OUTER} WHERE o.status = 'paid'": ["inner join"],
    f"SELECT SUM(o.amount) {OUTER}": ["inner join"],
    f"SELECT c.id {OUTER} JOIN items i ON i.order_id = o.id": ["inner join to orders"],
    f"SELECT c.id {OUTER} GROUP BY c.id HAVING COUNT(o.id) > 1": ["inner join"],
    f"SELECT SUM(o.amount) {JOINED}": ["without the join", "joins on"],
    """SELECT c.city FROM items i LEFT JOIN orders o ON o.id = i.order_id
       LEFT JOIN customers c ON c.id = o.customer_id""": ["inner join"],
    "SELECT id FROM customers UNION SELECT customer_id FROM orders": ["second half"],
    "SELECT customer_id FROM orders INTERSECT SELECT id FROM customers": ["second half"],
    "SELECT id FROM orders WHERE day >= '2025-01-01' AND day LIKE '2025-%'": ["without day >="],
    "SELECT COUNT(*) FROM orders ORDER BY 1 DESC LIMIT 1": ["sorts", "LIMIT"],
    "SELECT email FROM customers WHERE id = 1 ORDER BY age LIMIT 1": ["sorts", "LIMIT"],
    "SELECT status FROM orders WHERE status = 'paid' ORDER BY status": ["sorts"],
    "SELECT COUNT(*) FROM (SELECT id FROM orders ORDER BY amount LIMIT 3)": ["sorts"],
    "SELECT id FROM (SELECT id FROM orders ORDER BY amount)": ["sorts"],
    "SELECT id, ROW_NUMBER() OVER (PARTITION BY id ORDER BY day) FROM orders": ["sorts"],
    """SELECT COUNT(*) FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY day) n FROM orders)
       WHERE n = 1""": ["sorts"],
}
# Each query, with mistakes that an audit must try in it.
HARMFUL = {
    "SELECT DISTINCT city FROM customers WHERE age > 20": ["without DISTINCT", "without age > 20", "age >= 20"],
    f"SELECT DISTINCT c.id {JOINED}": ["without DISTINCT", "joins on orders.payer_id"],
    "SELECT DISTINCT c.id FROM customers c JOIN orders o ON o.customer_id = c.id": ["without the join to orders"],
    "SELECT COUNT(DISTINCT customer_id) FROM orders WHERE discount IS NOT NULL": ["COUNT(customer_id)", "without"],
    "SELECT id FROM orders WHERE status IN ('paid', 'open') OR amount > 3": ["without OR amount > 3"],
    "SELECT SUM(amount - discount) FROM orders WHERE day BETWEEN '2025-01-01' AND '2025-03-31'": [
        "AVG(", "with amount in place of", "a quarter earlier", "day < '2025-03-31'",
    ],
    f"SELECT c.city, COUNT(o.id) {OUTER} AND o.status = 'paid' GROUP BY 1": ["inner join", "without status = 'paid'"],
    f"SELECT c.id {OUTER} WHERE o.id IS NULL": ["inner join"],
    "SELECT o.id, c.city FROM orders o LEFT JOIN customers c ON c.id = o.payer_id": ["inner join"],
    "SELECT status, SUM(amount) s FROM orders GROUP BY 1 HAVING COUNT(*) > 1 ORDER BY s DESC LIMIT 2": [
        "AVG(amount)", "without HAVING COUNT(*) > 1", "opposite direction", "without LIMIT 2",
    ],
    "SELECT SUM(amount) FILTER (WHERE status = 'paid'), SUM(CASE WHEN day >= '2025-01-01' THEN 1 END) FROM orders": [
        "without status = 'paid'", "without day >= '2025-01-01'",
    ],
    "SELECT CASE WHEN age < 25 THEN 'young' ELSE 'old' END band, COUNT(*) FROM customers GROUP BY band": ["age <= 25"],
    "SELECT email, (SELECT MAX(amount) FROM orders WHERE customer_id = c.id) FROM customers c": [
        "MIN(amount)", "without the join condition",
    ],
    """WITH paid AS (SELECT * FROM orders WHERE status = 'paid' AND day >= '2025-01-01' AND day < '2025-04-01'),
            ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY day DESC) n FROM paid)
       SELECT c.city, SUM(i.price * i.quantity) FROM ranked r JOIN customers c ON c.id = r.customer_id
       JOIN items i ON i.order_id = r.id WHERE n = 1 GROUP BY c.city""": [
        "without status = 'paid'", "without day < '2025-04-01'", "without n = 1", "sorts a window", "PARTITION BY",
        "with price in place of", "AVG(", "a quarter earlier",
    ],
    "SELECT id, SUM(amount) OVER (PARTITION BY status ORDER BY day) FROM orders": ["AVG(", "PARTITION", "sorts"],
    "SELECT id FROM customers EXCEPT SELECT customer_id FROM orders WHERE status <> 'void'": [
        "second half of EXCEPT", "with status = 'void'",
    ],
    "SELECT city FROM customers WHERE age < 25 UNION SELECT city FROM customers WHERE age > 30": ["UNION ALL"],
}  # fmt: skip


def random_database(seed):
    rng, db = random.Random(seed), sqlite3.connect(":memory:")
    pick, customers, orders = rng.choice, range(1, rng.randint(2, 6)), range(1, rng.randint(2, 12))
    db.executescript(SCHEMA)
    for n in customers:
        city, age = pick(["Oslo", "Lyon", None]), pick([19, 20, 24, 25, 30, 31, 40])
        db.execute("INSERT INTO customers VALUES (?, ?, ?, ?)", (n, f"c{n}", city, age))
    for n in orders:
        people, status = (pick(customers), pick([*customers, None])), pick(["paid", "paid", "open", "void", "new"])
        row = n, *people, status, pick(DAYS), rng.randint(1, 5), pick([None, 0, 1, 2])
        db.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        for line in rng.sample([1, 2, 3], rng.randint(0, 2)):
            db.execute("INSERT INTO items VALUES (?, ?, ?, ?)", (n, line, rng.randint(1, 3), rng.randint(1, 9)))
    return db


@pytest.fixture(scope="module")
def databases():
    made = [random_database(seed) for seed in range(200)]
    yield made
    for db in made:
        db.close()


@pytest.fixture
async def audited(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {SCHEMA}")
    async with Warehouses({"shop": WarehouseConfig(url="sqlite:///shop.db")}, tmp_path) as warehouses:

        async def audited(sql, **fields):
            mistakes = await Mistakes.of(Case(name="c", question="q", referenceSql=sql, **fields), warehouses[None])
            return {each.wrong: await mistakes.sql(each) for each in mistakes.found if each.exposed_by}

        yield audited


async def test_no_harmless_change_is_taken_for_a_mistake(audited):
    found = {sql: await audited(sql) for sql in HARMLESS}
    assert [(sql, wrong) for sql in found for wrong in found[sql] if any(s in wrong for s in HARMLESS[sql])] == []


async def test_the_usual_mistakes_are_tried(audited):
    found = {sql: "\n".join(await audited(sql)) for sql in HARMFUL}
    missed = [(sql, each) for sql in found for each in HARMFUL[sql] if each not in found[sql]]
    assert missed == []


async def test_some_data_exposes_every_mistake_that_is_tried(audited, databases):
    def rows(db, sql, ordered):
        return (list if ordered else Counter)(db.execute(sql).fetchall())

    unexposed = []
    for sql in (*HARMLESS, *HARMFUL):
        ordered = "ORDER BY" in sql.rpartition(")")[2]
        for wrong, changed in (await audited(sql)).items():
            if all(rows(db, sql, ordered) == rows(db, changed, ordered) for db in databases):
                unexposed.append((sql, wrong))
    assert unexposed == []


async def test_no_mistake_pairs_every_row_or_never_ends(audited):
    assert await audited("SELECT o.id, c.id FROM orders o JOIN customers c ON c.id + 1 = o.customer_id") == {}
    assert (
        await audited("WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 5) SELECT i FROM n") == {}
    )


async def test_what_the_case_chooses_to_ignore_is_no_mistake(audited):
    sql = "SELECT DISTINCT city FROM customers ORDER BY city"
    assert len(await audited(sql)) == 2
    assert await audited(sql, ignoreDuplicates=True, orderMatters=False) == {}
