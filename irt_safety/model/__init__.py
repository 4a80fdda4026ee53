"""What is modelled: the spec, the design that it meets, and the NumPyro model."""
