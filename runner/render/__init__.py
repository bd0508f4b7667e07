"""Tables, numbers, charts and escaping that every report uses."""
