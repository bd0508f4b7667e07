"""What each ending of a reply, and each error code, means.

The names are those of the SDKs openai 3.76 and anthropic 2.25, and of vLLM's `FinishReason`. Those of Gemini and other
compatible servers are from third parties' captures.
"""

from typing import Literal, NamedTuple

from runner.core.errors import Fault
from runner.core.text import clip
from runner.llm.parts import Stop

# Chat's finish_reason, Anthropic's stop_reason, and the reason of an incomplete Response.
_ENDINGS: dict[Stop | Literal["retried", "unusable"], str] = {
    "done": "stop tool_calls function_call end_turn stop_sequence tool_use eos eos_token",
    "paused": "pause_turn compaction",
    "cut-off": "length model_length max_tokens max_output_tokens model_context_window_exceeded",
    "refused": """refusal content_filter safety recitation blocklist prohibited_content spii guardrail_intervened
        sensitive""",
    "bad-call": "function_call_filter malformed_function_call unexpected_tool_call",
    "looped": "repetition",
    "retried": """abort error network_error cancelled server_timeout reasoning_deadline_exceeded steered
        insufficient_system_resource""",
    "unusable": "schema_enforcement_failed max_messages",
}
ENDINGS = {name: outcome for outcome, names in _ENDINGS.items() for name in names.split()}

# An error's code or type, by the HTTP status that it stands for where it comes inside a 200.
_STATUSES = {
    400: """invalid_request_error invalid_request invalid_prompt context_length_exceeded tool_use_failed
        data_residency_mismatch invalid_image invalid_image_format invalid_base64_image invalid_image_url
        image_too_large image_too_small image_parse_error invalid_image_mode image_file_too_large
        unsupported_image_media_type empty_image_file failed_to_download_image image_file_not_found""",
    401: "authentication_error invalid_api_key",
    402: "billing_error billing_not_active",
    403: "permission_error",
    404: "not_found_error model_not_found",
    409: "conflict_error memory_path_conflict_error memory_precondition_failed_error",
    413: "request_too_large",
    429: "rate_limit_error rate_limit_exceeded too_many_requests slow_down insufficient_quota",
    500: "server_error api_error internal_error overloaded_error server_overloaded timeout_error vector_store_timeout",
}
STATUSES = {code: status for status, codes in _STATUSES.items() for code in codes.split()}

# These are a refusal, whatever the status.
REFUSAL_CODES = (
    *("content_filter", "content_policy_violation", "image_content_policy_violation"),
    *("bio_policy", "cyber_policy", "misalignment_policy_violation"),
)


class Ending(NamedTuple):
    stop: Stop
    warnings: tuple[str, ...] = ()


def ending(reason: object, *, incomplete: bool = False) -> Ending:
    """Raise `Fault` if what came is not the model's answer. Gemini adds a detail, as in `content_filter: SAFETY`."""
    if not reason:
        return Ending("cut-off" if incomplete else "done")
    named = f'"{clip(str(reason))}"'
    outcome = ENDINGS.get(str(reason).partition(":")[0].strip().lower())
    if outcome == "retried":
        raise Fault(f"the provider broke off the reply, with the reason {named}", "server")
    if outcome == "unusable" or (incomplete and outcome in (None, "done")):
        raise Fault(f"the provider ended the reply with the reason {named}, so it cannot be used")
    if outcome is None:
        return Ending("done", (f"the reply ended with the unknown reason {named}, and is taken to be whole",))
    return Ending(outcome)
