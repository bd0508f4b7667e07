"""The SQLite database: its schema, the one writer, and all SQL on results."""
