"""Errors that know their HTTP status."""

from runner.core.errors import EvalError


class HTTPError(EvalError):
    """A request that is not served. Any other `EvalError` is answered with 400."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers
