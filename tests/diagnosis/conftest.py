from contextlib import nullcontext

import pytest

from tests.support.shop import build_shop, open_shop
from tests.warehouse.conftest import SERVERS, server_database


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgresql"])
def shop_url(request, tmp_path_factory):
    dialect = request.param
    with server_database(dialect) if dialect in SERVERS else nullcontext() as server:
        yield build_shop(server or f"{dialect}:///{tmp_path_factory.mktemp(dialect)}/shop.db")


@pytest.fixture
async def shop(shop_url):
    """The shop's `Warehouses`, on each kind of database."""
    async with open_shop(shop_url) as warehouses:
        yield warehouses
