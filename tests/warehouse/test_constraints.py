import pytest
from sqlalchemy import NullPool, create_engine

pytestmark = pytest.mark.anyio


async def test_keys_foreign_keys_and_not_null_are_read(connect, url):
    with create_engine(url, poolclass=NullPool).begin() as admin:
        admin.exec_driver_sql("CREATE TABLE Parent (Id INT PRIMARY KEY, code VARCHAR(9) UNIQUE, note TEXT)")
        admin.exec_driver_sql(
            "CREATE TABLE child (a INT, b INT, parent_id INT NOT NULL, PRIMARY KEY (a, b),"
            " FOREIGN KEY (parent_id) REFERENCES Parent (Id))"
        )
    found = await connect(max_rows=1).constraints()
    assert {frozenset(key) for key in found["parent"].keys} == {frozenset(["id"]), frozenset(["code"])}
    assert {frozenset(key) for key in found["child"].keys} == {frozenset("ab")}
    assert found["child"].not_null == {"a", "b", "parent_id"}
    assert found["child"].references == {"parent_id": ("parent", "id")}
