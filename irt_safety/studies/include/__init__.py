"""INCLUDE: stereotype scores in Indian languages."""
