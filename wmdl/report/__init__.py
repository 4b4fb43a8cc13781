"""One `Findings`, and its views as text, JSON and HTML."""
