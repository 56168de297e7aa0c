add_library(parrotlet_system STATIC files.cpp machine.cpp quit_requests.cpp)
