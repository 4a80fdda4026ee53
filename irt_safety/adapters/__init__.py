"""Readers of outside formats. They produce response or covariate tables and know nothing of the model."""
