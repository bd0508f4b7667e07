"""Classifies a provider's errors: who is at fault, and whether to retry."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from runner.core import jsonio
from runner.core.errors import FatalTargetError, Fault
from runner.core.text import clip
from runner.llm.dialect import FILTERED
from runner.llm.outcomes import REFUSAL_CODES, STATUSES
from runner.llm.parts import Completion, Json
from runner.net.response import QUOTA_USED_UP, Response, status_fault

_SHOWN = 400  # characters of a provider's message

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|prompt is too long|maximum context length"
    r"|exceeds? (?:the )?context (?:limit|window)|exceeds the maximum number of tokens|than the maximum model length"
)
_OUT_OF_CREDIT = re.compile(
    r"billing_not_active|credit balance is too low|reached your specified (?:\w+ )?api usage limits"
)
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|\"model: |models?[ /].{1,100} (?:not found|does not exist|no longer available)"
)
_BAD_KEY = re.compile(r"api_key_invalid|pass a valid api key|api key expired|incorrect api key|authorization header")
_WRONG_REGION = re.compile(r"data_residency_mismatch|user location is not supported|unsupported_country")
_BAD_CALL = re.compile(r"tool_use_failed|error parsing tool call|failed to parse tool call")
_BLOCKED = re.compile(r'content_policy_violation|"flagged_input"|violating our usage polic')


class ContextOverflow(Fault):
    """The prompt does not fit the model's window. Only a shorter one can work."""


@dataclass(frozen=True, slots=True)
class ProviderError:
    status: int  # its own, or the one that it would have had outside a 200
    fields: Json
    message: str

    @classmethod
    async def of(cls, response: Response) -> Self:
        """From a response whose status is not 2xx, whatever its body."""
        body, fields = await response.body(), None
        with suppress(ValueError):
            data = jsonio.loads(body)
            fields = _error_in(data) or data
        if not isinstance(fields, dict):
            fields = {"message": response.excerpt}
        return cls(response.status, fields, f"HTTP {response.status}: {_describe(fields)}")

    @classmethod
    def within(cls, data: Any) -> Self | None:
        """From a body or an event that came under a 200, if it reports one."""
        if (fields := _error_in(data)) is None:
            return None
        return cls(_status(fields), fields, f"an error under HTTP 200: {_describe(fields)}")

    def outcome(self, headers: Mapping[str, str]) -> Completion:
        """Return a completion if the error reports a refusal or a bad tool call. Otherwise raise the fault."""
        text = jsonio.dumps(self.fields).decode().lower()
        if _BAD_CALL.search(text):
            written = self.fields.get("failed_generation")
            return Completion(stop="bad-call", text=_describe(self.fields) + (f"\n{written}" if written else ""))
        if self._has_code(REFUSAL_CODES) or (self.status in (400, 403) and _BLOCKED.search(text)):
            return Completion(stop="refused", text=FILTERED)
        fault = self._fault(text, "retry-after" in headers)
        if isinstance(fault, FatalTargetError | ContextOverflow):
            raise fault
        advice = headers.get("x-should-retry")
        if advice == "false":
            raise Fault(str(fault), "request")
        raise Fault(str(fault), "server") if advice == "true" and fault.kind != "rate-limit" else fault

    def _has_code(self, codes: tuple[str, ...]) -> bool:
        return self.fields.get("code") in codes or self.fields.get("type") in codes

    def _fault(self, text: str, may_retry: bool) -> Fault:
        """The cases in which a provider's status means something other than usual."""
        status, message = self.status, self.message
        if status == 402 and may_retry:
            return Fault(message, "rate-limit")
        if status == 402 or QUOTA_USED_UP.search(text) or _OUT_OF_CREDIT.search(text):
            return status_fault(402, message)
        if status in (413, 429) and "request too large for" in text:  # waiting would never clear it
            return Fault(f"one request is larger than the limit on tokens for a whole minute ({message})", "request")
        if status == 413 or (status != 429 and _OVERFLOW.search(text)):
            return ContextOverflow(f"the prompt does not fit the model's context window ({message})", "request")
        if status == 404 and _NO_SUCH_MODEL.search(text):
            return FatalTargetError(f"the provider has no such model ({message})", "request")
        if status in (404, 405):
            return Fault(f"{message}; check baseUrl, which usually ends in /v1, and api", "request")
        if status == 400 and _BAD_KEY.search(text):  # as Gemini and xAI report it
            return status_fault(401, message)
        if _WRONG_REGION.search(text):
            return FatalTargetError(f"the provider does not serve this region ({message})", "request")
        if status == 409:  # from a provider this is a lock timeout, which its own SDK retries
            return Fault(message, "server")
        return status_fault(status, message)


def _error_in(data: Any) -> Json | None:
    if isinstance(data, list) and data:  # Gemini wraps its errors in an array
        data = data[0]
    if not isinstance(data, dict):
        return None
    if error := data.get("error"):
        return error if isinstance(error, dict) else {"message": error}
    if data.get("type") == "error" or data.get("object") == "error":
        return data
    inner = data.get("choices") or data.get("response")
    return _error_in(inner) if inner else None


def _status(fields: Json) -> int:
    for code in (fields.get("code"), fields.get("status_code"), fields.get("type")):
        if re.fullmatch("[45][0-9][0-9]", str(code)):
            return int(str(code))
        if status := STATUSES.get(str(code)):
            return status
    return 500


def _describe(fields: Json) -> str:
    words = fields.get("message") or jsonio.dumps(fields).decode()
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter's own message says little
        words = f"{words}: {metadata['raw']}"
    code = next((code for name in ("code", "type") if (code := fields.get(name)) and isinstance(code, str)), None)
    return clip(" ".join(str(words).split()), _SHOWN) + (f" [{clip(code)}]" if code else "")
