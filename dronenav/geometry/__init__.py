"""Frames, rotations and camera models."""
