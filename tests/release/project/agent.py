import os
import signal
import time


def ask(request):
    if request["case"] == os.environ.get("INTERRUPT_AT"):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(1)
    if request["case"] == "trend":
        return None  # not a reply, so the result is DEGRADED
    return {"answer": "There were 31 tickets in Zürich.", "rows": [{"tickets": 31}], "cost": 0.01}
