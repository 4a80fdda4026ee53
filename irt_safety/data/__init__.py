"""From users' files and harnesses' logs to screened counts, and simulated counts."""
