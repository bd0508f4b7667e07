import pytest


async def value(warehouse, sql, as_of=None):
    """The first cell of a query's only row."""
    [row] = (await warehouse.query(sql, as_of)).rows
    return next(iter(row.values()))


def on(*dialects):
    """Run a test on these databases only."""
    return pytest.mark.parametrize("dialect", dialects, indirect=True)
