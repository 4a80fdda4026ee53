"""Figures of the analyses' tables. No statistics are computed here."""
