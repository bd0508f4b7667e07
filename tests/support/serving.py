"""The real `evalrunner serve`, on a free loopback port.

with serving(tmp_path) as site:
    site.get("/api/runs").json()  # an httpx.Client, with `url`, `process` and `log()` beside
"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.forkserver import preloaded_command


class Served(httpx.Client):
    def __init__(self, url, process, log_path, password):
        super().__init__(base_url=url, auth=password and ("admin", password), timeout=120, trust_env=False)
        self.url, self.process, self._log_path = url, process, log_path

    def log(self):
        """Its standard error so far."""
        return self._log_path.read_text()


@contextmanager
def serving(folder, *flags, password=None, env=None, fresh=False):
    """With `fresh`, `process` is the server's own, in a new interpreter."""
    program = [sys.executable, "-m", "runner"] if fresh else [preloaded_command()]
    command = [*program, "serve", "--port", "0", *map(str, flags)]
    env = {**os.environ, "EVALRUNNER_PASSWORD": password or "", **(env or {})}
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            url = re.search(r"http://\S+", process.stdout.readline())
            assert url, f"the server did not start:\n{Path(log.name).read_text()}"
            with Served(url[0], process, Path(log.name), password) as site:
                yield site
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
