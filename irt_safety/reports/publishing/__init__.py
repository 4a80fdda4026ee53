"""Results for a paper: tables as LaTeX or Markdown, and a paragraph that says what was fitted."""
