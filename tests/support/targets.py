"""Opening one target as the engine does."""

from pathlib import Path

from runner.core.secrets import Secrets
from runner.net.limiter import Limiter
from runner.targets import TargetContext, open_target


def opened(settings):
    return open_target(settings, TargetContext("it", Limiter(settings.limits), Secrets(), None, Path()))
