"""One function for each statistical idea. They see arrays and tables, and know nothing of the model."""
