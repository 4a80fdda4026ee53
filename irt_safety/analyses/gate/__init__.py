"""Whether a model may take a baseline's place, from the two models' answers."""
