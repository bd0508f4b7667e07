"""What a judge might reply, and a project whose agent and judge are stand-ins."""

import json
import re

from tests.support.project import write_config
from tests.support.providers import reply, seen

SQL = "SELECT region, SUM(amount) AS revenue FROM orders GROUP BY region"
ANSWER = "EMEA led with 1204.5."


def behavior(id=1, satisfied=True, step=1, quote="SUM(amount) AS revenue"):
    return {"id": id, "satisfied": satisfied, "step": step, "quote": quote}


def unmet(id=1):
    return behavior(id, False, None, None)


def grade(score=3, *behaviors, rationale="It sums by region.", **options):
    """By default, full marks for one behavior, with a quote that is in the trace of `analyst`."""
    return reply({"rationale": rationale, "behaviors": behaviors or [behavior()], "score": score}, **options)


def finding(rule=None, step=None, quote=None, rationale="By the rules."):
    verdict = "no" if rule else "yes"
    return reply({"rationale": rationale, "verdict": verdict, "violatedRule": rule, "step": step, "quote": quote})


def analyst(request):
    step = {"tool": "run_sql", "input": {"sql": SQL}, "output": [{"region": "EMEA", "revenue": 1204.5}]}
    return {"answer": ANSWER, "steps": [step]}


def judged_case(n=0, **fields):
    return {"name": f"case-{n}", "question": f"item {n}.", "expectation": "Sums revenue by region", **fields}


def case_number(request):
    """Of the case that a judge is asked about."""
    return int(re.search(r"# Question\nitem (\d+)\.", seen(request).text)[1])


def judge_settings(server, **settings):
    return {"api": "openai-chat", "baseUrl": f"{server.url}/v1", "model": "m", **settings}


def write_judged_config(folder, agent, judge, **settings):
    write_config(folder, {"a": agent}, judges={"default": judge_settings(judge, **settings)})


def outcomes(done):
    """From a command that printed a report as JSON."""
    assert done.stdout, done.stderr
    return [outcome for suite in json.loads(done.stdout)["suites"] for outcome in suite["outcomes"]]
