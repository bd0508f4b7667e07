"""All outgoing HTTP, with rate limits, timeouts and retries."""

import sys

# httpx imports its own command line, and with it click, rich and pygments, unless that import fails.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
