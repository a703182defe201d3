"""Bags and data sets in, bags out."""
