add_compile_definitions(PARROTLET_VERSION="${PROJECT_VERSION}")

find_package(CLI11 REQUIRED)
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(parrotlet-cli ${cli_sources})
target_link_libraries(parrotlet-cli PRIVATE parrotlet_engine CLI11::CLI11)
