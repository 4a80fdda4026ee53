"""The translations that stand apart: ranked by points, beside raw rates and second opinions."""
