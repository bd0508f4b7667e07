"""Runs `evalrunner` commands without paying for its imports each time.

The server imports the package once and forks for each command, so no command sees what another one changed.
`forkclient.py` stands in for the executable: it hands over its arguments, folder, environment and standard streams.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path

# The package imports these only where it uses them.
LIBRARIES = (
    *("anyio._backends._asyncio", "rich.console", "rich.table", "uvicorn", "uvloop"),
    *("scipy.optimize", "scipy.special", "scipy.stats", "sqlalchemy.dialects.sqlite", "sqlglot.dialects.sqlite"),
)


@cache
def preloaded_command():
    """The path of an `evalrunner` executable that starts quickly. Its server lasts as long as this process."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(_server())


@contextmanager
def _server():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        executable = Path(folder, "evalrunner")
        client = Path(__file__).with_name("forkclient.py").read_text()
        executable.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{client}")
        executable.chmod(0o755)
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, pass_fds=[listener.fileno()], **pipes):
            listener.close()
            yield executable


def preload():
    import runner

    modules = [each.name for each in pkgutil.walk_packages(runner.__path__, "runner.", onerror=lambda name: None)]
    for name in (*LIBRARIES, *modules):
        if name != "runner.__main__" and ".cluster." not in name:  # Dask reads its settings when it is imported
            with suppress(Exception):  # the command that needs a broken module reports it
                import_module(name)
    build_validators(sys.modules["runner.core.spec"].Spec)
    if "coverage" in sys.modules and (measuring := sys.modules["coverage"].Coverage.current()):
        measuring.save()  # or else every command would save the lines that ran on import again
    gc.freeze()


def build_validators(model):
    """The package builds each one when it is first used."""
    model.model_rebuild(raise_errors=False)
    for each in model.__subclasses__():
        build_validators(each)


def serve(listener):
    """Ends when the test session closes this process's standard input."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                try:
                    listener.close()
                    supervise(client)
                finally:
                    os._exit(0)


def supervise(client):
    """Run one command in a child, and tell the client its process id and then its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(client, 1, 3)[1]
    with client.makefile() as lines:
        request = json.loads(lines.readline())
    if (child := os.fork()) == 0:
        client.close()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        os._exit(run(**request))
    for stream in streams:
        os.close(stream)

    def end_with_client():
        client.recv(1)
        os.kill(child, signal.SIGKILL)

    threading.Thread(target=end_with_client, daemon=True).start()
    client.sendall(b"%d\n" % child)
    client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def run(arguments, folder, environment):
    """Do what `python -m runner` does, except for the slow teardown of the interpreter."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.argv[1:] = arguments
    signal.signal(signal.SIGINT, signal.default_int_handler)
    status = 0
    try:
        runpy.run_module("runner", run_name="__main__", alter_sys=True)
    except SystemExit as done:
        status = done.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return status


if __name__ == "__main__":
    preload()
    serve(socket.socket(fileno=int(sys.argv[1])))
