"""Expectation propagation for the whole model. docs/inference.md has the equations, in the names used here."""
