import os
import uuid
from contextlib import contextmanager, nullcontext

import pytest
from sqlalchemy import NullPool, create_engine, make_url

from runner.core.config import WarehouseConfig
from runner.warehouse import Warehouses

SERVERS = {"postgresql": "EVALRUNNER_TEST_POSTGRES", "mysql": "EVALRUNNER_TEST_MYSQL"}


@contextmanager
def server_database(dialect):
    url = os.environ.get(SERVERS[dialect]) or pytest.skip(f"needs {SERVERS[dialect]}")
    name = f"evalrunner_{uuid.uuid4().hex}"
    with create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool).connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield make_url(url).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name}" + " WITH (FORCE)" * (dialect == "postgresql"))


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql", "mysql"])
def dialect(request):
    return request.param


@pytest.fixture(scope="module")
def url(dialect, tmp_path_factory):
    """A database of each kind, with one small table."""
    with server_database(dialect) if dialect in SERVERS else nullcontext() as server:
        url = server or f"{dialect}:///{tmp_path_factory.mktemp(dialect)}/shop.db"
        with create_engine(url, poolclass=NullPool).begin() as connection:
            connection.exec_driver_sql("CREATE TABLE sales (shop TEXT, total DECIMAL(10, 2), day DATE)")
            connection.exec_driver_sql(
                "INSERT INTO sales VALUES ('A', 70.1, '2025-03-01'), ('B', 55, '2025-03-09'), ('C', 55, '2025-03-20')"
            )
        yield url


@pytest.fixture
async def connect(url, tmp_path):
    opened = []

    def connect(**settings):
        opened.append(Warehouses({"shop": WarehouseConfig(**{"url": url, **settings})}, tmp_path)["shop"])
        return opened[-1]

    yield connect
    for warehouse in opened:
        await warehouse.aclose()


@pytest.fixture
def admin(url):
    """A connection that may write, and commits each statement."""
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        yield connection
