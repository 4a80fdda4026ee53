"""New models on a saved run's scale: their scores, and the cells worth running. Neither needs JAX."""
