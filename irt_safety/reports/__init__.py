"""Results for readers: pages, exports and saved folders. No statistics are computed here."""
