"""MSQAD and INCLUDE: their files as response and covariate tables, and their own tests, apart from the model."""
