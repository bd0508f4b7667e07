"""Assembles the lower layers into the operations that the Python API, the web server and the CLI call."""
