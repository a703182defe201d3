cmake_minimum_required(VERSION 3.16)
project(dronenav)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES geometry_msgs std_msgs)

# The modules go beside the generated ones; ament_python_install_package would clash with those.
ament_get_python_install_dir(python_dir)
install(DIRECTORY dronenav/ config models DESTINATION ${python_dir}/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY msg/ DESTINATION ${python_dir}/${PROJECT_NAME}/definitions)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(PROGRAMS dronenav/__main__.py DESTINATION bin RENAME dronenav)
install(PROGRAMS dronenav/__main__.py DESTINATION lib/${PROJECT_NAME} RENAME dronenav)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
