"""Depth with its deviation, from two cameras or one."""
