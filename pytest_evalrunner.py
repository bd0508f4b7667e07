"""The entry point of the pytest plug-in, which every pytest run in the environment loads.

It is outside the package, so that a run without --evals imports none of it, and a project may have its own `runner`.
"""

import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("evalrunner").addoption
    add("--evals", action="append", metavar="PATH", help="Also test the cases in this suite or folder. Repeatable.")
    add("--evals-config", default="evals.yaml", metavar="FILE", help="The config file. Default: evals.yaml.")
    add("--evals-target", action="append", default=[], metavar="NAME", help="Ask this target. Repeatable.")


def pytest_configure(config: "pytest.Config") -> None:
    if config.getoption("evals"):
        from runner.pytest_plugin import EvalsPlugin

        config.pluginmanager.register(EvalsPlugin(config), "evalrunner-evals")
