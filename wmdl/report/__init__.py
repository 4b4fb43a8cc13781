"""One `Findings`, and its views: text, JSON and an HTML page."""
