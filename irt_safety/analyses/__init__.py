"""A folder for each job that users name. Each returns tables."""
