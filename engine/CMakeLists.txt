find_package(ICU REQUIRED COMPONENTS uc)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
pkg_check_modules(ENGINE_LIBRARIES REQUIRED IMPORTED_TARGET libpcre2-8>=10.40 libxxhash libcurl>=7.85 libcrypto libzip
    libxml-2.0 poppler-cpp)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(RANDOM123_HEADERS Random123/philox.h REQUIRED)

# Each of these texts becomes a string literal.
foreach(name general stories)
    set(resource ${PROJECT_SOURCE_DIR}/resources/${name}.txt)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${resource})
    file(READ ${resource} text)
    file(CONFIGURE OUTPUT resources/${name}.inc CONTENT "R\"resource(@text@)resource\"" @ONLY)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(parrotlet_engine STATIC ${sources})
target_include_directories(parrotlet_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(parrotlet_engine SYSTEM PUBLIC ${RANDOM123_HEADERS})
target_link_libraries(parrotlet_engine
    PUBLIC parrotlet_gpu nlohmann_json::nlohmann_json
    PRIVATE ICU::uc PkgConfig::ENGINE_LIBRARIES ${CSV_LIBRARY} SQLiteCpp SQLite::SQLite3)

# Their loops over every weight decide how soon a model opens.
set_source_files_properties(formats/adapter.cpp formats/elements.cpp formats/loader.cpp PROPERTIES COMPILE_OPTIONS -O3)
# And these, over every logit, how soon a token is drawn.
set_source_files_properties(sample/candidates.cpp sample/sampler.cpp sample/stages.cpp sample/grammar/constraint.cpp
    PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
