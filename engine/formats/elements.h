// The types in which files store weights, and their conversion to and from f32. The quantised ones are ggml's.
#pragma once

#include <cstdint>
#include <string>

#include "gpu/panels.h"
#include "system/files.h"

namespace parrotlet {

/// The values are GGUF's own numbers for them.
enum class ElementType : std::uint8_t {
    f32 = 0,
    f16 = 1,
    q4_0 = 2,
    q4_1 = 3,
    q5_0 = 6,
    q5_1 = 7,
    q8_0 = 8,
    q4_k = 12,
    q5_k = 13,
    q6_k = 14,
    bf16 = 30
};

struct ElementFormat {
    ElementType type;
    std::string_view name;
    size_t block;  ///< Elements that are stored together.
    size_t block_bytes;
    gpu::DataType held_as;  ///< The smallest type of a device's that holds it.
    void (*decode)(const std::byte* blocks, std::span<float> values);
    void (*take_apart)(const std::byte* block, gpu::Block& parts) = nullptr;  ///< If it is quantised.

    [[nodiscard]] size_t bytes_for(size_t elements) const { return elements / block * block_bytes; }
};

std::span<const ElementFormat> element_formats();
const ElementFormat& format_of(ElementType type);

/// As f32, f16, q8_0 or q4_0. Throws if a value is past the type's range.
std::vector<std::byte> encode(ElementType type, std::span<const float> values);

/// A tensor as it lies in a file.
struct StoredTensor {
    ElementType type = ElementType::f32;
    std::vector<size_t> shape;  ///< Outermost first.
    system::Bytes bytes;
};

/// The bytes of a tensor of this shape. Throws if it could not exist.
size_t stored_bytes(ElementType type, const std::vector<size_t>& shape);

/// A tensor that is made only when its turn comes, so that a whole model need not be in memory.
struct TensorToWrite {
    std::string name;
    ElementType type = ElementType::f32;
    std::vector<size_t> shape;
    std::function<std::vector<float>()> values;
};

}  // namespace parrotlet
