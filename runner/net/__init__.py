"""All outgoing HTTP, with rate limits, timeouts and retries."""
