"""OpenTelemetry traces as recordings: `otlp` reads the file, `conventions` each span, and `answers` the tree."""
