"""evalrunner: an async load-and-accuracy runner for AI agents that answer data questions.

The names in `__all__` are the Python API. Every module below this one is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runner.api.options import Options as Options
    from runner.api.python import Report as Report
    from runner.api.python import compare_rows as compare_rows
    from runner.api.python import read as read
    from runner.api.python import run as run
    from runner.api.python import run_async as run_async
    from runner.core.errors import EvalError as EvalError
    from runner.core.errors import Fault as Fault
    from runner.core.gates import Breach as Breach
    from runner.core.gates import FailedGate as FailedGate
    from runner.core.gates import Gates as Gates
    from runner.core.outcome import Mismatch as Mismatch
    from runner.core.outcome import Outcome as Outcome
    from runner.core.outcome import Totals as Totals
    from runner.core.outcome import Trace as Trace
    from runner.core.reply import Ask as Ask
    from runner.core.reply import Reply as Reply
    from runner.core.reply import Step as Step
    from runner.core.reply import Usage as Usage
    from runner.core.run import Budget as Budget
    from runner.core.suite import Case as Case
    from runner.targets.plugin import TargetPlugin as TargetPlugin

# Imported on first use, since every command starts by importing this package.
_EXPORTS = {
    "api.options": ("Options",),
    "api.python": ("Report", "compare_rows", "read", "run", "run_async"),
    "core.errors": ("EvalError", "Fault"),
    "core.gates": ("Breach", "FailedGate", "Gates"),
    "core.outcome": ("Mismatch", "Outcome", "Totals", "Trace"),
    "core.reply": ("Ask", "Reply", "Step", "Usage"),
    "core.run": ("Budget",),
    "core.suite": ("Case",),
    "targets.plugin": ("TargetPlugin",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'runner' has no attribute {name!r}")
        return getattr(import_module(f"runner.{_MODULES[name]}"), name)
