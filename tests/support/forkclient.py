"""The `evalrunner` executable of the tests. It has `forkserver.py` run the command, and ends as that command ends."""

import json
import os
import signal
import socket
import sys

with socket.socket(socket.AF_UNIX) as server, server.makefile() as replies:
    server.connect(sys.argv[0].removesuffix("evalrunner") + "socket")
    socket.send_fds(server, [b"."], [0, 1, 2])
    request = {"arguments": sys.argv[1:], "folder": os.getcwd(), "environment": dict(os.environ)}  # noqa: PTH109
    server.sendall(json.dumps(request).encode() + b"\n")
    command = int(replies.readline())
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, frame: os.kill(command, number))
    status = int(replies.readline())

sys.exit(status if status >= 0 else 128 - status)
