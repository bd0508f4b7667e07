"""evalrunner serve"""

import os
from typing import Annotated

import structlog
from typer import Option

from runner.cli import options as shared
from runner.core.errors import EvalError

log = structlog.get_logger()


def command(
    paths: shared.Paths = None,
    config: shared.ConfigPath = shared.CONFIG,
    db: shared.DbPath = shared.DB,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="The address to listen on. Any but loopback needs a password.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port to listen on; 0 takes a free one.")
    ] = 8080,
    allowed: Annotated[
        list[str] | None, Option("--allow-host", metavar="NAME", help="Answer to this host name too. Repeatable.")
    ] = None,
    max_runs: Annotated[int, Option(metavar="N", min=1, help="How many runs the server may have under way.")] = 2,
    log_format: shared.LogFormat = "text",
) -> None:
    """Serve the dashboard and the HTTP API. With EVALRUNNER_PASSWORD set, it wants Basic auth as admin."""
    from runner.api import logs
    from runner.api.planning import SUITES
    from runner.store.database import connect
    from runner.web.guards import Access, host_name
    from runner.web.project import Project
    from runner.web.server import Server, listen, url_of
    from runner.web.state import AppState

    logs.configure(as_json=log_format == "json")
    for name in allowed or ():
        if not host_name(name):
            raise EvalError(f"--allow-host is a name such as evals.example.com, and not {name!r}")
    if db.exists():
        connect(db).close()  # refuse now a file that is not ours
    names = frozenset(filter(None, map(host_name, [host, *(allowed or ())])))
    access = Access(os.environ.get("EVALRUNNER_PASSWORD") or None, names)
    project = Project(config, tuple(paths or [SUITES]))
    with listen(host, port, access) as listener:
        if problem := project.choices().problem:
            log.warning(f"no run can be started: {problem}")
        server = Server(AppState(db, project, max_runs=max_runs, json_logs=log_format == "json"), access)
        print(f"Serving {url_of(listener)} (Ctrl-C stops it)", flush=True)
        server.run([listener])
