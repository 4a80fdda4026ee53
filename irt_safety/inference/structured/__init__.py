"""The default fit: natural-gradient SVI with an arrow-shaped Gaussian guide, corrected by expectation propagation."""
