"""Whether the judge can be trusted: agreement, the conclusions that hang on it, and rates corrected by people."""
