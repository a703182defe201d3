# Collective thrust and body rates, in base_link: x forward, y left, z up.
std_msgs/Header header
# Of all rotors together, divided by the mass, in m/s^2. Hovering takes 9.81.
float64 thrust
# rad/s
geometry_msgs/Vector3 body_rates
