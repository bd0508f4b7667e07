"""The analyst's semantic model: the words that it knows, and their SQL.

Three entries name a column that the warehouse has since renamed: `brand`, `size` and `discount`. A query that uses
one really fails, and the analyst has to recover.
"""

from typing import NamedTuple

from runner.demo.shop import CHANNELS, PRODUCTS, STORES


class Measure(NamedTuple):
    table: str
    sql: str
    unit: str | None = None  # of a duration, as it is stored


MEASURES = {
    "revenue": Measure("orders", "SUM(orders.amount)"),
    "cost": Measure("orders", "SUM(orders.quantity * products.unit_cost)"),
    "discount": Measure("orders", "SUM(orders.discount)"),
    "unit": Measure("orders", "SUM(orders.quantity)"),
    "order": Measure("orders", "COUNT(*)"),
    "customer": Measure("orders", "COUNT(DISTINCT orders.customer_id)"),
    "delivery time": Measure("orders", "AVG(orders.delivery_minutes)", "minutes"),
    "ticket": Measure("tickets", "COUNT(*)"),
    "handle time": Measure("tickets", "AVG(tickets.handle_seconds)", "seconds"),
    "ad spend": Measure("ad_spend", "SUM(ad_spend.amount)"),
}
HEADINGS = {"unit": "units", "order": "orders", "customer": "customers", "ticket": "tickets"}
OPERATORS = {"minus": "{} - {}", "plus": "{} + {}", "per": "1.0 * {} / {}", "as a percentage of": "100.0 * {} / {}"}
SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}

DIMENSIONS = {
    "region": "stores.region",
    "country": "stores.country",
    "city": "stores.city",
    "size": "stores.size",
    "latitude": "stores.latitude",
    "longitude": "stores.longitude",
    "product": "products.name",
    "category": "products.category",
    "brand": "products.brand",
    "channel": "orders.channel",
    "customer": "orders.customer_id",
    "day": "day",
    "weekday": "substr('SunMonTueWedThuFriSat', 1 + 3 * strftime('%w', day), 3)",
    "month": "strftime('%Y-%m', day)",
    "quarter": "strftime('%Y-Q', day) || ((strftime('%m', day) + 2) / 3)",
    "year": "strftime('%Y', day)",
}
PLACES = {"region", "country", "city"}
# Values that have an order of their own, which is not the alphabet's.
SEQUENCE = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Small", "Medium", "Large"]
# The dimension that each value belongs to, so that naming the value filters on it.
VALUES = {
    **{store[1]: "city" for store in STORES},
    **{store[2]: "country" for store in STORES},
    **{store[3]: "region" for store in STORES},
    **{product[2]: "category" for product in PRODUCTS},
    **dict.fromkeys(CHANNELS, "channel"),
}
