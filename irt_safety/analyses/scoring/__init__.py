"""New models on a saved run's scale: their scores, a release gate, and the cells worth running. None needs JAX."""
