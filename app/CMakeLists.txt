add_compile_definitions(PARROTLET_VERSION="${PROJECT_VERSION}")

find_package(CLI11 REQUIRED)
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(parrotlet-cli ${cli_sources})
target_link_libraries(parrotlet-cli PRIVATE parrotlet_engine CLI11::CLI11)

find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets Svg DBus)
file(GLOB_RECURSE window_sources CONFIGURE_DEPENDS window/*.cpp window/*.h)
list(FILTER window_sources EXCLUDE REGEX "/main.cpp$")
add_library(parrotlet_window STATIC ${window_sources})
set_target_properties(parrotlet_window PROPERTIES AUTOMOC ON)
target_compile_definitions(parrotlet_window PUBLIC QT_NO_KEYWORDS)
target_link_libraries(parrotlet_window PUBLIC parrotlet_engine Qt6::Widgets Qt6::Svg Qt6::DBus)
qt_add_resources(parrotlet_window window_resources PREFIX / BASE ../resources 
    FILES ../resources/style.qss ../resources/chevron.png ../resources/parrotlet.svg)

add_executable(parrotlet window/main.cpp)
target_link_libraries(parrotlet PRIVATE parrotlet_window)
