# The corners of a gate's opening, clockwise from top left, in pixels of the raw image, and one
# standard deviation of each. An unseen corner is NaN.
float32[4] x
float32[4] y
float32[4] stddev
# From 0 to 1, that this is a gate.
float32 confidence
