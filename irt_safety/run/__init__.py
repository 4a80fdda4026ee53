"""A fitted run: making one, its tables, its predictions and its folder."""
