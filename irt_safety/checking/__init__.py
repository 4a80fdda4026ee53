"""What `check` says of a response table before a fit."""
