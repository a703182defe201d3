# Published while the autopilot is heard.
std_msgs/Header header
# px4, ardupilot or betaflight
string name
bool armed
# Whether it follows dronenav: the pilot has switched to the computer's mode, and no failsafe is active.
bool engaged
# The throttle in use, from 0 to 1, whoever sets it.
float64 throttle
# What that gives, in m/s^2. NaN without a thrust calibration.
float64 thrust
float64 voltage
bool battery_low
# Why the link refuses to fly. Empty if it does not.
string fault
