"""Self-contained HTML pages. They hold no statistics."""
