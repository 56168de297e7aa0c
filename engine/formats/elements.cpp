#include "engine/formats/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/error.h"
#include "gpu/cpu/kernels.h"

namespace parrotlet {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

template <size_t count>
using Bytes = std::array<std::uint8_t, count>;

void to_f16(std::span<const float> values, std::uint16_t* bits) {
    constexpr float rounds_to_infinity = 65520;
    const auto past = std::ranges::find_if(values, [](float value) { return std::abs(value) >= rounds_to_infinity; });
    if (past != values.end()) fail("a weight of {} is past the range of f16; choose the type f32", *past);
    gpu::cpu::round_to_f16(values, bits);
}

std::uint16_t to_f16(float value) {
    std::uint16_t bits = 0;
    to_f16({&value, 1}, &bits);
    return bits;
}

struct F32 {
    static constexpr gpu::DataType held_as = gpu::DataType::f32;
    float number;
    [[nodiscard]] float value() const { return number; }
    static F32 of(std::span<const float> x) { return {x[0]}; }
};

struct F16 {
    static constexpr gpu::DataType held_as = gpu::DataType::f16;
    std::uint16_t bits;
    [[nodiscard]] float value() const { return gpu::from_f16(bits); }
};

/// f16 has every bf16 from 8e-6 to 65,000, and the smaller ones to within 3e-8.
struct Bf16 {
    static constexpr gpu::DataType held_as = gpu::DataType::f16;
    std::uint16_t bits;
    [[nodiscard]] float value() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
};

// The quantised blocks only say where their parts lie. gpu::Block knows what the parts mean.

/// Runs of bytes give their low halves to so many steps, and their high halves to as many more.
template <size_t run, size_t count>
void spread_nibbles(const Bytes<count>& bytes, gpu::Block& block) {
    for (size_t first = 0; first < count; first += run) {
        for (size_t i = 0; i < run; ++i) block.steps[2 * first + i] = bytes[first + i] & 15;
        for (size_t i = 0; i < run; ++i) block.steps[2 * first + run + i] = bytes[first + i] >> 4;
    }
}

/// Bit i belongs to step i.
void add_fifth_bits(const Bytes<4>& bits, gpu::Block& block) {
    for (size_t half = 0; half < 8; ++half) {
        std::uint32_t quad = 0;
        std::memcpy(&quad, &block.steps[4 * half], 4);
        // The product has the four bits again at every seventh place, and so one of them at the start of each byte.
        quad |= ((bits[half / 2] >> (half % 2 * 4) & 15U) * 0x00204081U & 0x01010101U) << 4U;
        std::memcpy(&block.steps[4 * half], &quad, 4);
    }
}

/// Each 32 bytes give `width` bits to each step of one group after another.
template <size_t width>
void add_high_bits(const Bytes<32 * width>& bytes, gpu::Block& block) {
    for (size_t group = 0; group < 8; ++group) {
        for (size_t i = 0; i < 32; ++i)
            block.steps[32 * group + i] |=
                (bytes[group * width / 8 * 32 + i] >> (group * width % 8) & ((1 << width) - 1)) << 4;
    }
}

/// Of either sign.
float largest_in(std::span<const float> x) {
    return std::ranges::max(x, {}, [](float value) { return std::abs(value); });
}

struct Q80 {
    static constexpr gpu::DataType held_as = gpu::DataType::q8_0;
    std::uint16_t scale;
    std::array<std::int8_t, 32> steps;
    void take_apart(gpu::Block& block) const {
        for (size_t i = 0; i < 32; ++i) block.steps[i] = static_cast<std::uint8_t>(steps[i] + 128);
    }
    static Q80 of(std::span<const float> x) {
        const float step = std::abs(largest_in(x)) / 127;
        const float inverse = std::isnormal(step) ? 1 / step : 0;
        Q80 block{.scale = to_f16(step), .steps = {}};
        for (size_t i = 0; i < 32; ++i) block.steps[i] = static_cast<std::int8_t>(std::lround(x[i] * inverse));
        return block;
    }
};

struct Q40 {
    static constexpr gpu::DataType held_as = gpu::DataType::q4_0;
    std::uint16_t scale;
    Bytes<16> steps;
    void take_apart(gpu::Block& block) const { spread_nibbles<16>(steps, block); }
    /// The steps run from −8 to 7, so the scale takes the sign that gives the largest value the longer side.
    static Q40 of(std::span<const float> x) {
        const float step = largest_in(x) / -8;
        const float inverse = std::isnormal(step) ? 1 / step : 0;
        Q40 block{.scale = to_f16(step), .steps = {}};
        for (size_t i = 0; i < 32; ++i)
            block.steps[i % 16] |= std::min(static_cast<int>(std::floor(x[i] * inverse + 8.5F)), 15) << (i / 16 * 4);
        return block;
    }
};

struct Q41 {
    static constexpr gpu::DataType held_as = gpu::DataType::q4_1;
    std::uint16_t scale, least;
    Bytes<16> steps;
    void take_apart(gpu::Block& block) const {
        block.offset = least;
        spread_nibbles<16>(steps, block);
    }
};

struct Q50 {
    static constexpr gpu::DataType held_as = gpu::DataType::q5_0;
    std::uint16_t scale;
    Bytes<4> high;
    Bytes<16> low;
    void take_apart(gpu::Block& block) const {
        spread_nibbles<16>(low, block);
        add_fifth_bits(high, block);
    }
};

struct Q51 {
    static constexpr gpu::DataType held_as = gpu::DataType::q5_1;
    std::uint16_t scale, least;
    Bytes<4> high;
    Bytes<16> low;
    void take_apart(gpu::Block& block) const {
        block.offset = least;
        spread_nibbles<16>(low, block);
        add_fifth_bits(high, block);
    }
};

/// An offset that is subtracted, and the two factors of each of eight groups in six bits.
struct PackedFactors {
    std::uint16_t deduction;
    Bytes<12> packed;

    void take_apart(gpu::Block& block) const {
        block.offset = deduction ^ 0x8000U;
        // The last four groups have four bits of their own, and two above those of the first four.
        for (size_t group = 0; group < 4; ++group) {
            for (size_t which = 0; which < 2; ++which) {
                const int shared = packed[4 * which + group];
                block.factors[group][which] = static_cast<std::int8_t>(shared & 63);
                block.factors[group + 4][which] =
                    static_cast<std::int8_t>((packed[8 + group] >> (4 * which) & 15) | (shared >> 6) << 4);
            }
        }
    }
};

struct Q4k {
    static constexpr gpu::DataType held_as = gpu::DataType::q4_k;
    std::uint16_t scale;
    PackedFactors factors;
    Bytes<128> steps;
    void take_apart(gpu::Block& block) const {
        factors.take_apart(block);
        spread_nibbles<32>(steps, block);
    }
};

struct Q5k {
    static constexpr gpu::DataType held_as = gpu::DataType::q5_k;
    std::uint16_t scale;
    PackedFactors factors;
    Bytes<32> high;
    Bytes<128> low;
    void take_apart(gpu::Block& block) const {
        factors.take_apart(block);
        spread_nibbles<32>(low, block);
        add_high_bits<1>(high, block);
    }
};

struct Q6k {
    static constexpr gpu::DataType held_as = gpu::DataType::q6_k;
    Bytes<128> low;
    Bytes<64> high;
    std::array<std::array<std::int8_t, 2>, 8> factors;
    std::uint16_t scale;
    void take_apart(gpu::Block& block) const {
        block.factors = factors;
        spread_nibbles<64>(low, block);
        add_high_bits<2>(high, block);
    }
};

template <class Stored>
constexpr size_t elements_in = is_quantised(Stored::held_as) ? block_format(Stored::held_as).size() : 1;

/// By a copy, since a file need not align it.
template <class Stored>
Stored stored_at(const std::byte* bytes) {
    Stored stored;
    std::memcpy(&stored, bytes, sizeof(Stored));
    return stored;
}

template <class Stored>
void take_block_apart(const std::byte* bytes, gpu::Block& block) {
    const auto stored = stored_at<Stored>(bytes);
    block.scale = stored.scale;
    stored.take_apart(block);
}

template <class Stored>
void decode_blocks(const std::byte* bytes, std::span<float> values) {
    for (size_t index = 0; index < values.size(); index += elements_in<Stored>, bytes += sizeof(Stored)) {
        if constexpr (is_quantised(Stored::held_as)) {
            gpu::Block block;
            take_block_apart<Stored>(bytes, block);
            block.dequantise(block_format(Stored::held_as), &values[index]);
        } else {
            values[index] = stored_at<Stored>(bytes).value();
        }
    }
}

template <class Stored>
std::vector<std::byte> encode_blocks(std::span<const float> values) {
    constexpr size_t size = elements_in<Stored>;
    std::vector<std::byte> bytes(values.size() / size * sizeof(Stored));
    for (size_t index = 0; index < values.size() / size; ++index) {
        const Stored block = Stored::of(values.subspan(index * size, size));
        std::memcpy(&bytes[index * sizeof(Stored)], &block, sizeof(Stored));
    }
    return bytes;
}

/// All at once, since the processor then rounds many in one instruction.
std::vector<std::byte> encode_f16(std::span<const float> values) {
    std::vector<std::byte> bytes(values.size() * sizeof(F16));
    to_f16(values, reinterpret_cast<std::uint16_t*>(bytes.data()));
    return bytes;
}

template <class Stored>
constexpr ElementFormat format(ElementType type, std::string_view name) {
    ElementFormat result{.type = type,
                         .name = name,
                         .block = elements_in<Stored>,
                         .block_bytes = sizeof(Stored),
                         .held_as = Stored::held_as,
                         .decode = decode_blocks<Stored>};
    if constexpr (is_quantised(Stored::held_as)) result.take_apart = take_block_apart<Stored>;
    return result;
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
        case ElementType::f16: return encode_f16(values);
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
