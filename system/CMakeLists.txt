pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

add_library(parrotlet_system STATIC files.cpp machine.cpp quit_requests.cpp stay_awake.cpp)
target_link_libraries(parrotlet_system PRIVATE PkgConfig::SYSTEMD)
