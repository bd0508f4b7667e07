"""What Saiku's responses mean, and whose fault it is when they hold no answer."""

import re
from typing import Any

from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import Reply, Step
from runner.core.suite import Cube, Row
from runner.core.text import clip
from runner.net.response import QUOTA_USED_UP, Response
from runner.targets.service import ServiceModel, parse, parse_error

_OFF_TOPIC = "OFF_TOPIC:"
_INVALID = "VALIDATION_ERROR"
_NOT_EXECUTED = "EXECUTION_ERROR"  # for a query that breaks and for a warehouse that is down, in the same words
# The reasons of AiAskService and its providers for a reply in which the model itself went wrong.
_MODEL_MISTAKE = re.compile(
    r"provider emitted |no tool_(?:calls|use)|empty [\w ]+ (?:input|arguments)|tool_\w+ did not include"
    r"|HTTP 400: .*tool_use_failed"
)
_NOTHING_TO_EMAIL = "No analysis is on screen"
_NO_PROVIDER = "AI ask is not configured on this Saiku server; give it a model provider and a key"


class SaikuResult(ServiceModel):
    """A typed query's result. Errors come in the same shape, or with only a `reason`."""

    status: str | None = None
    data: list[Row] | None = None
    total_rows: int | None = None
    error: str | None = None
    field: str | None = None
    available: list[Any] | None = None
    reason: str | None = None
    certified_id: str | None = None

    @property
    def records(self) -> list[Row]:
        if self.data is None:
            raise Fault("the result of the query has no data")
        return [] if self.total_rows == 0 else self.data  # an empty result can come with one phantom record

    @property
    def problem(self) -> str:
        choices = f" (available: {', '.join(map(str, self.available))})" if self.available else ""
        return clip(f"{self.status}: {self.error}{choices}", 500)


class Insight(ServiceModel):
    markdown: str


class ViewChange(ServiceModel):
    view_mode: str | None = None
    chart_type: str | None = None
    reason: str | None = None


class SaikuAnswer(ServiceModel):
    degraded: bool = False
    reason: str | None = None
    model: str | None = None
    insight: Insight | None = None
    view_change: ViewChange | None = None
    email_draft: Any = None
    request: Any = None
    response: SaikuResult | None = None
    generated_mdx: str | None = None


class Health(ServiceModel):
    configured: bool = True


async def read_health(response: Response) -> None:
    if response.status == 404:  # a build without this route has still seen the credentials
        return
    await _check(response)
    if not (await parse(response, Health)).configured:
        raise FatalTargetError(_NO_PROVIDER, "server")


async def read_answer(cube: Cube, response: Response) -> Reply:
    """Saiku names no intent, so infer it from which part of the answer is present."""
    await _check(response)
    answer = await parse(response, SaikuAnswer)
    model, reason = answer.model, answer.reason or ""
    if answer.degraded and reason.startswith(_OFF_TOPIC):
        return Reply(intent="REFUSED", refusal=reason.removeprefix(_OFF_TOPIC).strip(), model=model)
    if answer.degraded and reason.startswith(_NOTHING_TO_EMAIL):
        return Reply(intent="EMAIL_DRAFT", answer=reason, model=model)
    if answer.degraded and _MODEL_MISTAKE.match(reason):
        return Reply(failure=f"Saiku could not use its model's reply: {clip(reason, 500)}", model=model)
    if answer.degraded:
        raise _degraded_fault(reason, cube)
    if answer.insight:
        return Reply(intent="INSIGHT", answer=answer.insight.markdown, model=model)
    if view := answer.view_change:
        step = Step("view_change", view.model_dump(by_alias=True, exclude_none=True))
        chart = view.chart_type if view.view_mode == "chart" else view.view_mode
        return Reply(intent="VIEW_CHANGE", answer=view.reason, chart=chart, steps=(step,), model=model)
    if answer.email_draft is not None:
        return Reply(intent="EMAIL_DRAFT", steps=(Step("email_draft", answer.email_draft),), model=model)
    if answer.response:
        return _query_reply(answer, answer.response)
    raise Fault(f"the reply has no query, insight, view change or refusal: {response.excerpt}")


def was_not_executed(reply: Reply) -> bool:
    """Whether its query was valid and still gave no result, which an outage would explain."""
    return any((step.error or "").startswith(_NOT_EXECUTED) for step in reply.steps)


async def read_rows(response: Response) -> list[Row]:
    await _check(response)
    result = await parse(response, SaikuResult)
    if result.status != "SUCCESS":
        raise _query_fault(result)
    for record in result.records:
        for name, cell in record.items():
            if isinstance(cell, dict) and cell.get("unavailable"):
                raise Fault(clip(f'"{name}" is unavailable in this query: {cell["unavailable"]}'), "request")
    return _flatten(result.records)


def _query_reply(answer: SaikuAnswer, result: SaikuResult) -> Reply:
    query = {"certifiedId": result.certified_id} if result.certified_id else answer.request
    if result.status in (_INVALID, _NOT_EXECUTED):
        step = Step("query", query, error=result.problem)
        return Reply(intent="QUERY", failure=f"its query failed with {step.error}", steps=(step,), model=answer.model)
    if result.status != "SUCCESS":
        raise Fault(f"Saiku could not run the query: {result.problem}", "server")
    rows = _flatten(result.records)
    step = Step("query", query, {"mdx": answer.generated_mdx, "totalRows": len(rows)})
    return Reply(intent="QUERY", rows=rows, steps=(step,), model=answer.model)


def _flatten(records: list[Row]) -> list[Row]:
    return [{name: _value(cell) for name, cell in record.items()} for record in records]


def _value(cell: object) -> object:
    if not isinstance(cell, dict):
        return cell
    return (cell.get("formatted") or "") if cell.get("value") is None else cell["value"]


def _query_fault(result: SaikuResult) -> Fault:
    return Fault(result.problem, "server" if result.status == _NOT_EXECUTED else "request")


def _degraded_fault(reason: str, cube: Cube) -> Fault:
    """These come under HTTP 200."""
    if reason.startswith("failed to load cube schema"):
        name = "/".join(cube.model_dump().values())
        advice = "check the suite's cube, and that Saiku reaches its warehouse"
        return Fault(f'Saiku cannot load the cube "{name}"; {advice} ({clip(reason)})', "request")
    if not reason.startswith(("HTTP ", "Transport error", "Unexpected error", "no choices")):
        return Fault(f"Saiku gave no answer: {clip(reason) or 'no reason was given'}")
    message = f"Saiku's model provider failed: {clip(reason, 300)}"
    if reason.startswith("HTTP 401"):
        return FatalTargetError(message, "credentials")
    if reason.startswith("HTTP 402") or QUOTA_USED_UP.search(reason):
        return FatalTargetError(message, "quota")
    return Fault(message, "server" if re.match(r"HTTP (408|409|429|5\d\d)|Transport|no choices", reason) else "reply")


async def _check(response: Response) -> None:
    if response.ok:
        return
    body = await parse_error(response, SaikuResult)
    reason = body.reason or ""
    match response.status:
        case 403 if body.field == "ai.policy":
            advice = "start it with SAIKU_AI_POLICY=aggregated or full"
            raise FatalTargetError(f"Saiku's AI policy forbids asks and queries over HTTP; {advice}", "credentials")
        case 429 if reason.startswith("Daily AI") or "daily capacity" in reason:
            advice = "raise the cap on the server, or run again after midnight UTC"
            raise FatalTargetError(f"Saiku's daily cap is used up; {advice} ({clip(reason)})", "quota")
        case 429 if body.status == "RATE_LIMITED":
            advice = "check the password, and wait 15 minutes"
            raise FatalTargetError(f"Saiku has locked this address out after failed logins; {advice}", "credentials")
        case 503 if reason.startswith("AI ask is not configured"):
            raise FatalTargetError(_NO_PROVIDER, "server")
        case 403 | 404 if reason:  # about one Agent Space, so other suites may still run
            raise Fault(f"HTTP {response.status}: {clip(reason)}", "request")
        case 404:
            raise FatalTargetError(
                "there is no Saiku AI API at this URL; give the part before /rest (HTTP 404)", "request"
            )
        case _ if body.status in (_INVALID, _NOT_EXECUTED):
            raise _query_fault(body)
    raise await response.fault()
