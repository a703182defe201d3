# The gates in one image. The header has its stamp, and its camera's frame.
std_msgs/Header header
Gate[] gates
