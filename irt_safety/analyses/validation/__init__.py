"""Held-out validation: splits, predictors and metrics. `validate.validate` joins them, `result` holds the tables."""
