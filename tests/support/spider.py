"""A project that replays two published systems' SQL on Spider."""

from tests.support.project import write_config

SYSTEMS = ("supersql", "ta_acl")


def write_spider_project(folder, shared):
    """Its suite is spider.yaml."""
    data = shared / "data" / "spider"
    file = str(data / "questions.csv")
    write_config(
        folder,
        {s: {"type": "replay", "file": file, "columns": {"case": "id", "sql": s}, "runSql": True} for s in SYSTEMS},
        warehouses={path.stem: {"url": f"sqlite:///{path}"} for path in data.glob("*.sqlite")},
    )
    (folder / "spider.yaml").write_text(
        f"name: spider\ncases: {{file: '{file}', columns: {{name: id, referenceSql: query, warehouse: db_id}}}}\n"
    )
