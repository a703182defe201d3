std_msgs/Header header
# waiting, task, holding, descending or released
string state
string reason
