"""The warehouse of a small chain of shops, generated from a seed."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from random import Random

TODAY = date(2025, 6, 18)  # fixed, so that "last month" has one right answer for ever
FIRST_DAY = date(2023, 1, 1)

SCHEMA = """
CREATE TABLE stores (id INTEGER PRIMARY KEY, city TEXT, country TEXT, region TEXT, store_size TEXT,
                     latitude REAL, longitude REAL);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category TEXT, brand_name TEXT, price REAL, unit_cost REAL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, day TEXT, store_id INTEGER REFERENCES stores,
                     product_id INTEGER REFERENCES products, customer_id INTEGER, channel TEXT, quantity INTEGER,
                     amount REAL, discount_amount REAL, delivery_minutes INTEGER);
CREATE TABLE tickets (id INTEGER PRIMARY KEY, day TEXT, store_id INTEGER REFERENCES stores, handle_seconds INTEGER);
CREATE TABLE ad_spend (day TEXT, store_id INTEGER REFERENCES stores, amount REAL);
"""
STORES = [
    (1, "Chicago", "United States", "Americas", "Large", 41.88, -87.63),
    (2, "Austin", "United States", "Americas", "Small", 30.27, -97.74),
    (3, "Toronto", "Canada", "Americas", "Medium", 43.65, -79.38),
    (4, "Berlin", "Germany", "EMEA", "Large", 52.52, 13.40),
    (5, "Lyon", "France", "EMEA", "Small", 45.76, 4.84),
    (6, "Oslo", "Norway", "EMEA", "Medium", 59.91, 10.75),
    (7, "Osaka", "Japan", "APAC", "Large", 34.69, 135.50),
    (8, "Perth", "Australia", "APAC", "Small", -31.95, 115.86),
]
# Money comes in quarters of a dollar, which floats hold exactly, so sums are equal in whatever order they are added.
PRODUCTS = [
    (1, "Tent", "Camping", "Fjell", 240.0, 150.5),
    (2, "Stove", "Camping", "Ember", 65.0, 38.25),
    (3, "Lantern", "Camping", "Ember", 30.0, 12.5),
    (4, "Jacket", "Clothing", "Fjell", 180.0, 81.0),
    (5, "Gloves", "Clothing", "Tarn", 25.0, 9.75),
    (6, "Boots", "Footwear", "Tarn", 150.0, 88.5),
    (7, "Sandals", "Footwear", "Tarn", 45.0, 19.0),
]
CHANNELS = ["Online", "Phone", "Retail"]


def build_warehouse(folder: Path) -> Path:
    """Write the same SQLite file every time."""
    path = folder / "shop.db"
    path.unlink(missing_ok=True)
    random = Random(7)
    days = [str(FIRST_DAY + timedelta(n)) for n in range((TODAY - FIRST_DAY).days + 1)]
    tickets = [(day, random.choice(STORES)[0], random.randrange(60, 2400)) for day in days]
    ad_spend = [(day, store[0], random.randrange(100, 600)) for day in days if day.endswith("-01") for store in STORES]
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(f"PRAGMA synchronous = OFF; BEGIN; {SCHEMA}")
        db.executemany("INSERT INTO stores VALUES (?, ?, ?, ?, ?, ?, ?)", STORES)
        db.executemany("INSERT INTO products VALUES (?, ?, ?, ?, ?, ?)", PRODUCTS)
        db.executemany("INSERT INTO orders VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", _orders(random, days))
        db.executemany("INSERT INTO tickets VALUES (NULL, ?, ?, ?)", tickets)
        db.executemany("INSERT INTO ad_spend VALUES (?, ?, ?)", ad_spend)
    return path


def _orders(random: Random, days: list[str]) -> Iterator[tuple[object, ...]]:
    for age, day in enumerate(days):
        for _ in range(2 + age // 300):  # the business grows
            product, *_, price, _ = random.choice(PRODUCTS)
            store, customer, channel = random.choice(STORES)[0], random.randint(1, 120), random.choice(CHANNELS)
            quantity = random.randint(1, 4)
            discount = price * quantity * random.choice((0, 0, 0, 0.25))
            minutes = random.randrange(600, 7200)
            yield day, store, product, customer, channel, quantity, price * quantity - discount, discount, minutes
