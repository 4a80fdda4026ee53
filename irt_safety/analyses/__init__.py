"""Questions asked of a response table or a fitted run. Each answer is a table."""
