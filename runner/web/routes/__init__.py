"""The routes for programs: our own JSON, Saiku's admin routes, and metrics for Prometheus."""
