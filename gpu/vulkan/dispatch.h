// The shader runs that make up each op. Nothing here calls Vulkan.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "gpu/program.h"

namespace parrotlet::gpu::vulkan {

/// One push constant.
struct Word {
    std::uint32_t bits;
    // Implicit, since a list of arguments mixes these types.
    Word(float value) : bits(std::bit_cast<std::uint32_t>(value)) {}
    Word(std::uint32_t value) : bits(value) {}
    Word(size_t value) : bits(static_cast<std::uint32_t>(value)) {}
};

constexpr size_t most_tensors = 8;
constexpr size_t most_arguments = 4;

struct Dispatch {
    std::string_view shader;
    std::vector<Tensor> reads;   ///< The shader's first slots.
    std::vector<Tensor> writes;  ///< The slots after those. The first is never absent.
    size_t groups = 0;
    std::array<std::uint32_t, 3> options{};  ///< Specialisation constants 3 to 5.
    std::vector<Word> arguments;
    size_t column_step = 4;  ///< The shader starts reading rows at multiples of this, such as a head's size.
    double cost = 0;         ///< Roughly, in floating-point operations.

    Operands operands();
};

/// Scratch space becomes further temporaries of the program.
std::vector<Dispatch> dispatches_for(Program& program);

/// The SPIR-V that the build embedded for a shader, in the form with or without f16 storage.
std::span<const std::uint32_t> shader_code(std::string_view shader, bool f16);

}  // namespace parrotlet::gpu::vulkan
