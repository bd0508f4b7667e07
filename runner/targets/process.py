"""Runs a program with no shell and bounded output, and ends every process that it started."""

import asyncio
import os
import shutil
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from runner.core.errors import EvalError
from runner.core.secrets import Secrets
from runner.core.text import clip
from runner.loading.masking import Masker

ERROR_TAIL = 2000  # bytes that are kept of the standard error
_DRAIN = 1  # seconds to wait for the pipes to close, which a daemon that it left behind may prevent

_running: set[int] = set()


class Output(asyncio.SubprocessProtocol):
    """What a program has written so far."""

    def __init__(self, most_bytes: int) -> None:
        self.stdout, self.stderr = bytearray(), b""
        self.too_large = False
        self.status: int | None = None
        self.finished, self.closed = asyncio.Event(), asyncio.Event()
        self._most_bytes = most_bytes

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-ERROR_TAIL:]
        elif self.too_large or len(self.stdout) + len(data) > self._most_bytes:
            self.too_large = True
            self.finished.set()
        else:
            self.stdout += data

    def process_exited(self) -> None:
        self.finished.set()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()


async def run(command: Sequence[str], stdin: bytes, folder: Path, output: Output) -> None:
    """Return when the program exits or has written too much. The caller sets the deadline."""
    loop = asyncio.get_running_loop()
    transport, _ = await loop.subprocess_exec(lambda: output, *command, cwd=folder, start_new_session=True)
    _running.add(pid := transport.get_pid())
    try:
        pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        if not pipe.is_closing():  # a quick program may be gone already
            pipe.write(stdin)
            pipe.close()
        await output.finished.wait()
    finally:
        _running.discard(pid)
        _kill_tree(pid, alive=transport.get_returncode() is None)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(output.closed.wait(), _DRAIN)
        finally:
            output.status = transport.get_returncode()
            transport.close()


def kill_all() -> None:
    """For a process that is about to exit at once. Its children include the servers that the MCP SDK started."""
    for pid in {*_running, *_children(os.getpid())}:
        _kill_tree(pid, alive=True)


def _kill_tree(pid: int, *, alive: bool) -> None:
    """Kill its process group. On Linux, also find the descendants that have left the group."""
    tree = [pid]
    for parent in tree if alive else ():
        tree += _children(parent)
    for each in tree:
        with suppress(OSError):
            os.killpg(each, signal.SIGKILL)  # a group has the id of the process that began it


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            found += map(int, listing.read_text().split())
    return found


def require_program(name: str, folder: Path) -> None:
    if not shutil.which(folder / name if os.sep in name else name):
        advice = "; write the command as a list, such as [python, agent.py]" if " " in name else ""
        where = f"in {folder.resolve()}" if os.sep in name else "on the PATH"
        raise EvalError(f'there is no program "{clip(name)}" that can be run {where}{advice}')


def tail(stderr: bytes) -> str:
    """The end of a standard error, to follow a message. A cut line is dropped, as it may hold half a secret."""
    text = stderr[-ERROR_TAIL:].decode(errors="replace")
    if len(stderr) >= ERROR_TAIL:
        text = "… " + (text.partition("\n")[2].strip() or text.partition(" ")[2])
    masker = Masker()
    masker.add_variables(os.environ)  # the program inherits them all, including those that the config never names
    return f": {Secrets(masker.found).mask(text.strip())}" if text.strip() else ""
