#include "engine/formats/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/error.h"

namespace parrotlet {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

template <size_t count>
using Bytes = std::array<std::uint8_t, count>;

/// By a table, since a build for every processor cannot assume an instruction for it.
struct Half {
    std::uint16_t bits;

    static Half of(float value) {
        const auto half = static_cast<_Float16>(value);
        if (!std::isfinite(static_cast<float>(half)))
            fail("a weight of {} is past the range of f16; choose the type f32", value);
        return std::bit_cast<Half>(half);
    }
    [[nodiscard]] float value() const {
        static const std::vector<float> table = [] {
            std::vector<float> values(65536);
            for (size_t index = 0; index < values.size(); ++index)
                values[index] = static_cast<float>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(index)));
            return values;
        }();
        return table[bits];
    }
};

// Each block has `size` elements, and `at(i)` gives one of them.

struct F32 {
    static constexpr size_t size = 1;
    float number;
    [[nodiscard]] float at(size_t /*i*/) const { return number; }
    static F32 of(std::span<const float> x) { return {x[0]}; }
};

struct F16 {
    static constexpr size_t size = 1;
    Half number;
    [[nodiscard]] float at(size_t /*i*/) const { return number.value(); }
    static F16 of(std::span<const float> x) { return {Half::of(x[0])}; }
};

struct Bf16 {
    static constexpr size_t size = 1;
    std::uint16_t bits;
    [[nodiscard]] float at(size_t /*i*/) const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
};

/// The first half of 32 values is in the low halves of the bytes, and the second in the high ones.
int nibble(const Bytes<16>& bytes, size_t i) {
    return bytes[i % 16] >> (i / 16 * 4) & 15;
}
int five_bits(const Bytes<16>& low, const Bytes<4>& high, size_t i) {
    return nibble(low, i) | (high[i / 8] >> (i % 8) & 1) << 4;
}

/// Of either sign.
float largest_in(std::span<const float> x) {
    return std::ranges::max(x, {}, [](float value) { return std::abs(value); });
}

struct Q80 {
    static constexpr size_t size = 32;
    Half scale;
    std::array<std::int8_t, size> steps;
    [[nodiscard]] float at(size_t i) const { return scale.value() * static_cast<float>(steps[i]); }
    static Q80 of(std::span<const float> x) {
        const float step = std::abs(largest_in(x)) / 127;
        const float inverse = std::isnormal(step) ? 1 / step : 0;
        Q80 block{.scale = Half::of(step), .steps = {}};
        for (size_t i = 0; i < size; ++i) block.steps[i] = static_cast<std::int8_t>(std::lround(x[i] * inverse));
        return block;
    }
};

struct Q40 {
    static constexpr size_t size = 32;
    Half scale;
    Bytes<16> steps;
    [[nodiscard]] float at(size_t i) const { return scale.value() * static_cast<float>(nibble(steps, i) - 8); }
    /// The steps run from −8 to 7, so the scale takes the sign that gives the largest value the longer side.
    static Q40 of(std::span<const float> x) {
        const float step = largest_in(x) / -8;
        const float inverse = std::isnormal(step) ? 1 / step : 0;
        Q40 block{.scale = Half::of(step), .steps = {}};
        for (size_t i = 0; i < size; ++i)
            block.steps[i % 16] |= std::min(static_cast<int>(std::floor(x[i] * inverse + 8.5F)), 15) << (i / 16 * 4);
        return block;
    }
};

struct Q41 {
    static constexpr size_t size = 32;
    Half scale, least;
    Bytes<16> steps;
    [[nodiscard]] float at(size_t i) const {
        return scale.value() * static_cast<float>(nibble(steps, i)) + least.value();
    }
};

struct Q50 {
    static constexpr size_t size = 32;
    Half scale;
    Bytes<4> high;
    Bytes<16> low;
    [[nodiscard]] float at(size_t i) const { return scale.value() * static_cast<float>(five_bits(low, high, i) - 16); }
};

struct Q51 {
    static constexpr size_t size = 32;
    Half scale, least;
    Bytes<4> high;
    Bytes<16> low;
    [[nodiscard]] float at(size_t i) const {
        return scale.value() * static_cast<float>(five_bits(low, high, i)) + least.value();
    }
};

/// Eight groups of 32, each with six bits of scale and six of offset, which the block's two halves scale in turn.
struct GroupScales {
    Half scale, offset;
    Bytes<12> packed;

    [[nodiscard]] float apply(size_t group, int step) const {
        // The last four groups have four bits of their own, and two above those of the first four.
        const auto six_bits = [&](size_t which) {
            const int shared = packed[4 * which + group % 4];
            return static_cast<float>(group < 4 ? shared & 63
                                                : (packed[4 + group] >> (4 * which) & 15) | (shared >> 6) << 4);
        };
        return scale.value() * six_bits(0) * static_cast<float>(step) - offset.value() * six_bits(1);
    }
};

/// Each two groups share 32 bytes.
int group_nibble(const Bytes<128>& bytes, size_t i) {
    return bytes[i / 64 * 32 + i % 32] >> (i / 32 % 2 * 4) & 15;
}

struct Q4k {
    static constexpr size_t size = 256;
    GroupScales scales;
    Bytes<128> steps;
    [[nodiscard]] float at(size_t i) const { return scales.apply(i / 32, group_nibble(steps, i)); }
};

struct Q5k {
    static constexpr size_t size = 256;
    GroupScales scales;
    Bytes<32> high;
    Bytes<128> low;
    [[nodiscard]] float at(size_t i) const {
        return scales.apply(i / 32, group_nibble(low, i) | (high[i % 32] >> (i / 32) & 1) << 4);
    }
};

struct Q6k {
    static constexpr size_t size = 256;
    Bytes<128> low;
    Bytes<64> high;
    std::array<std::int8_t, 16> scales;
    Half scale;
    [[nodiscard]] float at(size_t i) const {
        const int four = low[i / 128 * 64 + i % 64] >> (i / 64 % 2 * 4) & 15;
        const int two = high[i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2) & 3;
        return scale.value() * static_cast<float>(scales[i / 16]) * static_cast<float>((four | two << 4) - 32);
    }
};

template <class Block>
void decode_blocks(const std::byte* blocks, std::span<float> values) {
    for (size_t index = 0; index < values.size() / Block::size; ++index) {
        Block block;
        std::memcpy(&block, blocks + index * sizeof(Block), sizeof(Block));  // A file need not align it.
        for (size_t i = 0; i < Block::size; ++i) values[index * Block::size + i] = block.at(i);
    }
}

template <class Block>
std::vector<std::byte> encode_blocks(std::span<const float> values) {
    std::vector<std::byte> bytes(values.size() / Block::size * sizeof(Block));
    for (size_t index = 0; index < values.size() / Block::size; ++index) {
        const Block block = Block::of(values.subspan(index * Block::size, Block::size));
        std::memcpy(&bytes[index * sizeof(Block)], &block, sizeof(Block));
    }
    return bytes;
}

template <class Block>
constexpr ElementFormat format(ElementType type, std::string_view name) {
    return {
        .type = type, .name = name, .block = Block::size, .block_bytes = sizeof(Block), .decode = decode_blocks<Block>};
}

}  // namespace

std::span<const ElementFormat> element_formats() {
    using enum ElementType;
    static constexpr std::array all{format<F32>(f32, "f32"),   format<F16>(f16, "f16"),   format<Bf16>(bf16, "bf16"),
                                    format<Q80>(q8_0, "q8_0"), format<Q40>(q4_0, "q4_0"), format<Q41>(q4_1, "q4_1"),
                                    format<Q50>(q5_0, "q5_0"), format<Q51>(q5_1, "q5_1"), format<Q4k>(q4_k, "q4_K"),
                                    format<Q5k>(q5_k, "q5_K"), format<Q6k>(q6_k, "q6_K")};
    return all;
}

const ElementFormat& format_of(ElementType type) {
    return *std::ranges::find(element_formats(), type, &ElementFormat::type);
}

std::vector<std::byte> encode(ElementType type, std::span<const float> values) {
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
        fail("the model has weights that are not finite numbers");
    switch (type) {
        case ElementType::f32: return encode_blocks<F32>(values);
        case ElementType::f16: return encode_blocks<F16>(values);
        case ElementType::q8_0: return encode_blocks<Q80>(values);
        case ElementType::q4_0: return encode_blocks<Q40>(values);
        default: fail("{} can be read, but not written", format_of(type).name);
    }
}

size_t stored_bytes(ElementType type, const std::vector<size_t>& shape) {
    constexpr size_t most_elements = size_t{1} << 40U;
    size_t elements = 1;
    for (const size_t size : shape) {
        if (size != 0 && elements > most_elements / size) fail("a tensor has an impossible size");
        elements *= size;
    }
    if (!shape.empty() && shape.back() % format_of(type).block != 0)
        fail("a tensor's rows are not whole blocks of {}", format_of(type).name);
    return format_of(type).bytes_for(elements);
}

}  // namespace parrotlet
