"""Shared by the adapters: `ADAPTER.py {prepare,run,resume,count} URL N CONCURRENCY WORKDIR`.

prepare writes the inputs (untimed); run and resume exec the peer; count prints what is on disk as JSON.
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

PEERS = Path(os.environ["PEERS"])


def cases(n):
    """Yield (id, question, expected substring)."""
    for i in range(n):
        yield f"c{i}", f"What is the answer to case-{i}?", f"answer-{i}."


def launch(*argv, **env):
    argv = [str(arg) for arg in argv]
    os.execve(argv[0], argv, {**os.environ, **env})


def main(verbs):
    verb, url, n, concurrency, workdir = sys.argv[1:]
    Path(workdir).mkdir(parents=True, exist_ok=True)
    os.chdir(workdir)
    result = verbs[verb](SimpleNamespace(url=url, n=int(n), concurrency=int(concurrency), workdir=Path.cwd()))
    if result is not None:
        print(json.dumps(result))
