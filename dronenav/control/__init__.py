"""Policies that propose thrust and body rates."""
