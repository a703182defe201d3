# Where the depth image with the same stamp comes from.
std_msgs/Header header
# stereo, mono or none
string source
string reason
# Mono's mean relative error against stereo, on recent frames that it had not learned from.
# NaN until stereo has scored it.
float32 mono_error
# Whether the depth is good enough to fly on. If not, the supervisor holds.
bool usable
