// The SPIR-V that the build embedded.
#pragma once

#include <span>
#include <string_view>

#include "gpu/vulkan/kernels.h"

namespace parrotlet::gpu::vulkan {

/// Only the shaders that multiply matrices have a form for cooperative ones.
std::span<const std::uint32_t> shader_code(std::string_view shader, Variant form);

/// Changes whenever any shader does.
size_t hash_of_shaders();

}  // namespace parrotlet::gpu::vulkan
