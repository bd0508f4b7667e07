"""tau-bench's 200 recorded trajectories (50 tasks, 4 trials of one model) as a project to replay."""

import gzip
import json

SUITE = "tau-bench-airline"
TRIALS = ("trial-1", "trial-2", "trial-3", "trial-4")


def trajectories(shared):
    with gzip.open(shared / "data/tau-bench/gpt-4o-airline.json.gz") as stream:
        return json.load(stream)


def write_project(shared, folder):
    """Write evals.yaml, suites/ and the recordings.

    The default target, `gpt-4o`, has the four trials as repeats 1 to 4. Each of TRIALS has one trial, as repeat 1.
    tau-bench scored a trial by the state of its own database, so that reward is recorded as the reply's one row.
    """
    runs = trajectories(shared)
    questions = {run["task_id"]: run["info"]["task"]["instruction"] for run in runs}
    cases = [
        {"name": f"task-{task}", "question": text, "expectedRows": [{"reward": 1}]} for task, text in questions.items()
    ]
    (folder / "suites").mkdir(exist_ok=True)
    (folder / "suites/tau-bench.yaml").write_text(json.dumps({"name": SUITE, "cases": cases}))

    with (folder / "tau-bench.jsonl").open("w") as stream:
        for run in runs:
            recording = {"case": f"task-{run['task_id']}", "messages": run["traj"], "rows": [{"reward": run["reward"]}]}
            print(json.dumps({"target": "gpt-4o", "repeat": run["trial"] + 1, **recording}), file=stream)
            print(json.dumps({"target": TRIALS[run["trial"]], **recording}), file=stream)

    targets = {name: {"type": "replay", "file": "tau-bench.jsonl"} for name in ("gpt-4o", *TRIALS)}
    (folder / "evals.yaml").write_text(json.dumps({"defaultTargets": ["gpt-4o"], "targets": targets}))
