# Finds glslang and the Vulkan headers, compiles each shader in its forms, and embeds the SPIR-V behind shader_code().

set(VULKAN_TOOLS "$ENV{VULKAN_SDK}" CACHE PATH "A folder whose bin/ has glslang, and whose include/ has vulkan/")
find_program(GLSLANG NAMES glslang glslangValidator HINTS ${VULKAN_TOOLS}/bin NO_CACHE REQUIRED)
find_path(VULKAN_HEADERS vulkan/vulkan_raii.hpp HINTS ${VULKAN_TOOLS}/include NO_CACHE REQUIRED)

set(form_f32 --target-env vulkan1.1)
set(form_f16 --target-env vulkan1.1 -DF16)
set(form_cooperative_matrix --target-env vulkan1.2 -DF16 -DCOOPERATIVE)

set(probe ${CMAKE_CURRENT_BINARY_DIR}/cooperative_probe.comp)
file(CONFIGURE OUTPUT ${probe} CONTENT "#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
execute_process(COMMAND ${GLSLANG} ${form_cooperative_matrix} -o ${probe}.spv ${probe} RESULT_VARIABLE glslang_failure OUTPUT_QUIET)
file(STRINGS ${VULKAN_HEADERS}/vulkan/vulkan_core.h declaration REGEX "define VK_KHR_cooperative_matrix 1")
if(declaration AND NOT glslang_failure)
    set(HAS_COOPERATIVE_MATRIX ON CACHE INTERNAL "")
else()
    set(HAS_COOPERATIVE_MATRIX OFF CACHE INTERNAL "")
    message(WARNING "The kernels for tensor cores (cooperative_matrix) are left out, because ${GLSLANG} or the headers in "
        "${VULKAN_HEADERS} are too old. For them, install the Vulkan SDK or micromamba, and use ./run again.")
endif()

function(embed_shaders folder sources_variable)
    file(GLOB shaders CONFIGURE_DEPENDS ${folder}/*.comp)
    file(GLOB shared_code CONFIGURE_DEPENDS ${folder}/*.glsl)
    foreach(shader IN LISTS shaders)
        cmake_path(GET shader STEM name)
        set(forms f32 f16)
        if(HAS_COOPERATIVE_MATRIX AND name MATCHES "^(matmul|attention)")
            list(APPEND forms cooperative_matrix)
        endif()
        foreach(form IN LISTS forms)
            set(header ${CMAKE_CURRENT_BINARY_DIR}/spirv/${name}_${form}.h)
            add_custom_command(
                OUTPUT ${header}
                COMMAND ${GLSLANG} --quiet ${form_${form}} --vn ${name}_${form} -o ${header} ${shader}
                DEPENDS ${shader} ${shared_code}
                VERBATIM)
            list(APPEND headers ${header})
            string(APPEND includes "#include \"spirv/${name}_${form}.h\"\n")
            string(APPEND entries "    {\"${name}\", Variant::${form}, ${name}_${form}},\n")
        endforeach()
    endforeach()
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/shader_code.cpp.in shader_code.cpp @ONLY)
    set(${sources_variable} ${CMAKE_CURRENT_BINARY_DIR}/shader_code.cpp ${headers} PARENT_SCOPE)
endfunction()
