"""The sentences of the terminal, the page and the exports. They word what the analyses found, and compute nothing."""
