import os
import uuid
from contextlib import contextmanager, nullcontext

import pytest
from sqlalchemy import NullPool, create_engine, make_url


@contextmanager
def postgres_database():
    url = os.environ.get("EVALRUNNER_TEST_POSTGRES") or pytest.skip("needs EVALRUNNER_TEST_POSTGRES")
    name = f"evalrunner_{uuid.uuid4().hex}"
    with create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool).connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield make_url(url).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def dialect(request):
    return request.param


@pytest.fixture(scope="module")
def url(dialect, tmp_path_factory):
    """A database of each kind, with one small table."""
    with postgres_database() if dialect == "postgresql" else nullcontext() as server:
        url = server or f"{dialect}:///{tmp_path_factory.mktemp(dialect)}/shop.db"
        with create_engine(url, poolclass=NullPool).begin() as connection:
            connection.exec_driver_sql("CREATE TABLE sales (shop TEXT, total DECIMAL(10, 2), day DATE)")
            connection.exec_driver_sql(
                "INSERT INTO sales VALUES ('A', 70.1, '2025-03-01'), ('B', 55, '2025-03-09'), ('C', 55, '2025-03-20')"
            )
        yield url
