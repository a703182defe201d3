# The corners of a gate's opening, clockwise from top left, in pixels of the raw image.
# An unseen corner is NaN, with a confidence of 0.
float32[4] x
float32[4] y
float32[4] confidence
