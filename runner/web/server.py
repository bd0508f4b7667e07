"""Listening on a socket until a signal comes."""

import signal
import socket
from ipaddress import ip_address

import uvicorn

from runner.core.errors import EvalError
from runner.web.app import application
from runner.web.guards import Access
from runner.web.state import AppState

MAX_CONNECTIONS = 512
CLOSING_TIMEOUT = 5  # seconds for the responses in flight, once the runs have stopped


def listen(host: str, port: int, access: Access) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found)  # IPv4, where a name has both
        if not access.password and not ip_address(address[0]).is_loopback:
            raise EvalError(f"other machines could reach {host}, so it needs a password: set EVALRUNNER_PASSWORD")
        listener = socket.create_server(address[:2], family=family)
    except (OSError, UnicodeError) as error:
        raise EvalError(f"cannot listen on {host}:{port}: {error}; give another --host or --port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    def __init__(self, state: AppState, access: Access) -> None:
        config = uvicorn.Config(
            application(state, access),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=CLOSING_TIMEOUT,
        )
        super().__init__(config)
        self._state = state
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again after a clean stop
            signal.signal(number, self.handle_exit)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._state.close()  # first, since a request may be waiting for a run
        await super().shutdown(sockets)
