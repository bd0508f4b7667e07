"""One run's totals, accuracy, latency and cost."""
