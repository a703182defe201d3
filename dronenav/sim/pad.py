"""What the drone stands on at the start."""

from dronenav.geometry.arrays import Array, compiled

PAD_WIDTH = 0.4


@compiled
def sinks_into_pad(start: Array, position: Array) -> bool:
    """Whether the vehicle is over its pad, and lower than it stood there."""
    over = max(abs(position[0] - start[0]), abs(position[1] - start[1])) < PAD_WIDTH
    return over and position[2] < start[2] - 0.002
