"""Which response model suits a table, and how well each prompt and model fits."""
