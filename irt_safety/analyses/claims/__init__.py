"""What a run shows, as data. Rates aside, a claim is made only if it survives the search that found it."""
