"""A stand-in for Omni's AI jobs and query API. Give `Omni()` to `Server` as the handler."""

import json
import uuid
from dataclasses import dataclass, field

from tests.support.server import Response

KEY = "omni_osk_0123456789abcdef"
MODEL, BRANCH, ORGANIZATION, USER = (str(uuid.UUID(int=number)) for number in range(1, 5))
CHAT = "https://example.omniapp.co/chat/1"
CREATED, COMPLETED = "2026-07-01T09:00:00.000Z", "2026-07-01T09:00:12.500Z"
BLOCKED = Response("", 429, {"X-Omni-Waf-Action": "block"})
CACHES = ("Standard", "SkipRequery", "SkipCache", "SkipCacheAndRebuildExtracts")


def error(status, detail):
    return Response({"detail": detail, "status": status}, status)


def query_action(csv, rows, *, truncated=False):
    result = {
        "queryName": "Revenue",
        "query": {"table": "orders", "fields": ["orders.revenue"]},
        "status": "success",
        "csvResult": csv,
        "csvResultWasTruncated": truncated,
        "hasResults": rows > 0,
        "totalRowCount": rows,
    }
    return {"type": "generate_query", "message": "Summing revenue.", "timestamp": CREATED, "result": result}


def trace(*actions, **fields):
    summary = {"type": "summarize", "message": "EMEA led.", "timestamp": COMPLETED}
    return {"actions": [*actions, summary], "message": "EMEA led.", "topic": "orders", "omniChatUrl": CHAT, **fields}


def lines(*items, remaining=()):
    footer = {"remaining_job_ids": list(remaining), "timed_out": str(bool(remaining)).lower()}
    return Response("".join(json.dumps(item) + "\n" for item in (*items, footer)), 200, {"Content-Type": "text/ndjson"})


@dataclass
class Job:
    body: dict
    conversation: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    state: str = "QUEUED"


class Omni:
    """Each poll moves a job on by one state, until `outcome`. While `held`, jobs stay EXECUTING.

    `before` maps a route to replies that are given, one a request, ahead of its usual ones.
    """

    def __init__(self, result=None, *, rows=(), outcome="COMPLETE", held=False, **before):
        self.result = result or trace(query_action('Region,Revenue\nEMEA,"1,204.50"', 1))
        self.rows, self.outcome, self.held = list(rows), outcome, held
        self.before = {route: list(replies) for route, replies in before.items()}
        self.jobs = {}
        self.log = []  # of route, request and reply

    def calls(self, route):
        return [request for name, request, _ in self.log if name == route]

    def __call__(self, request):
        match request.method, request.path.split("/")[1:]:
            case "GET", ["api", "v1", "whoami"]:
                route, job = "whoami", None
            case "POST", ["api", "v1", "ai", "jobs"]:
                route, job = "create", None
            case "GET", ["api", "v1", "ai", "jobs", job]:
                route = "status"
            case ("GET", ["api", "v1", "ai", "jobs", job, "result" as route]) | (
                "POST",
                ["api", "v1", "ai", "jobs", job, "cancel" as route],
            ):
                pass
            case ("POST", ["api", "v1", "query", "run" as route]) | ("GET", ["api", "v1", "query", "wait" as route]):
                route, job = "plan" if b"planOnly" in request.body else route, None
            case _:
                return error(404, "Not found")
        reply = self._reply(route, request, job)
        self.log.append((route, request, reply))
        return reply

    def _reply(self, route, request, job):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return Response({"error": {"code": 403, "message": "Invalid bearer token"}}, 403)
        if self.before.get(route):
            return self.before[route].pop(0)
        if job and job not in self.jobs:
            return error(404, "Job not found")
        return getattr(self, f"_{route}")(self.jobs[job] if job else request)

    def _whoami(self, request):
        return Response({"user": {"id": USER}, "keyScope": "organization"})

    def _create(self, request):
        body = request.json
        if body["modelId"] != MODEL:
            return error(404, "Model not found")
        job = Job(body, body.get("conversationId") or str(uuid.uuid4()))
        if any(
            it.conversation == job.conversation and it.state in ("QUEUED", "EXECUTING") for it in self.jobs.values()
        ):
            return error(409, "The conversation has an active job")
        self.jobs[job.id] = job
        return Response({"jobId": job.id, "conversationId": job.conversation, "omniChatUrl": CHAT}, 201)

    def _status(self, job):
        if job.state == "QUEUED":
            job.state = "EXECUTING"
        elif job.state == "EXECUTING" and not self.held:
            job.state = self.outcome
        by_state = {
            "EXECUTING": {"executionStartedAt": CREATED, "progress": None},
            "COMPLETE": {"completedAt": COMPLETED, "resultSummary": "EMEA led."},
            "FAILED": {"completedAt": COMPLETED, "error": {"message": "The model provider is down"}},
            "CANCELLED": {"cancelledAt": COMPLETED, "cancelledBy": USER},
        }
        asked = {name: job.body.get(name) for name in ("prompt", "modelId", "branchId", "topicName")}
        owner = {"organizationId": ORGANIZATION, "userId": USER, "omniChatUrl": CHAT}
        times = {"createdAt": CREATED, "updatedAt": COMPLETED}
        state = {"id": job.id, "state": job.state, "conversationId": job.conversation}
        return Response(state | asked | owner | times | by_state[job.state])

    def _result(self, job):
        if job.state != "COMPLETE":
            return error(404, "Job is not complete")
        return Response(self.result, 200, {"Content-Type": "application/octet-stream"})

    def _cancel(self, job):
        if job.state in ("QUEUED", "EXECUTING"):
            job.state = "CANCELLED"
        return Response({"jobId": job.id, "state": job.state})

    def _plan(self, request):
        if request.json.keys() & {"resultType", "formatResults"}:
            return error(400, "planOnly cannot be used with resultType")
        planned = {"job_id": "q1", "status": "PLANNED", "summary": {"missing_fields": []}}
        return lines({"jobs_submitted": {"q1": None}}, planned)

    def _run(self, request):
        body = request.json
        if body["cache"] not in CACHES or "branchId" in body["query"] or "modelId" not in body["query"]:
            return error(400, "Bad request")
        return Response(self.rows[: body["query"].get("limit", 1000)])

    def _wait(self, request):
        return lines({"job_id": request.query["jobIds"], "status": "COMPLETE", "summary": {}, "result": "QVJST1c="})
