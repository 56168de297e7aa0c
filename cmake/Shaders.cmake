# Compiles each shader in a folder, with and without F16, and embeds the SPIR-V behind shader_code().

find_program(GLSLANG NAMES glslang glslangValidator HINTS $ENV{VULKAN_SDK}/bin REQUIRED)

function(embed_shaders folder sources_variable)
    file(GLOB shaders CONFIGURE_DEPENDS ${folder}/*.comp)
    file(GLOB shared_code CONFIGURE_DEPENDS ${folder}/*.glsl)
    foreach(shader IN LISTS shaders)
        cmake_path(GET shader STEM name)
        foreach(form F32 F16)
            set(header ${CMAKE_CURRENT_BINARY_DIR}/spirv/${name}_${form}.h)
            add_custom_command(
                OUTPUT ${header}
                COMMAND ${GLSLANG} --quiet --target-env vulkan1.1 -D${form} --vn ${name}_${form} -o ${header} ${shader}
                DEPENDS ${shader} ${shared_code}
                VERBATIM)
            list(APPEND headers ${header})
            string(APPEND includes "#include \"spirv/${name}_${form}.h\"\n")
        endforeach()
        string(APPEND choices "    if (shader == \"${name}\") return f16 ? Code(${name}_F16) : Code(${name}_F32);\n")
    endforeach()
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/shader_code.cpp.in shader_code.cpp @ONLY)
    set(${sources_variable} ${CMAKE_CURRENT_BINARY_DIR}/shader_code.cpp ${headers} PARENT_SCOPE)
endfunction()
