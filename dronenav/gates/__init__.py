"""Racing gates in images: corners, their grouping, and the camera's position from them."""
