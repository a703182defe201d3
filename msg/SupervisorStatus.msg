std_msgs/Header header
# waiting, taking_off, holding, task, landing, descending or released
string state
string reason
# In the state `task`: race, goal or explore. Otherwise none.
string task
# For the task `goal`, in map.
geometry_msgs/Vector3 goal
