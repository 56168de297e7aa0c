// Sums of products of bytes, in the best way that each instruction set has. Highway 1.0 has no op for them.
//
// A Dot adds up to eight quads. Each lane of `weights` is four unsigned steps of so many bits. The inputs are signed
// steps from −127 to 127, or in two `parts`, steps from −8 to 8 of which the second counts 16 times. All totals are
// exact.
#if defined(PARROTLET_CPU_INTEGER_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_INTEGER_DOT_INL_H
#undef PARROTLET_CPU_INTEGER_DOT_INL_H
#else
#define PARROTLET_CPU_INTEGER_DOT_INL_H
#endif

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

using Integers = hn::RebindToSigned<Floats>;
using Ints = hn::Vec<Integers>;
constexpr Integers integers;

HWY_INLINE Ints splat_bits(std::uint32_t bits) {
    return hn::Set(integers, static_cast<std::int32_t>(bits));
}

// In assembly, which is the same for every width of vector, and needs no target of Highway's that allows VNNI.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

/// Sums pairs of products in 16 bits, for as long as they cannot overflow. With steps of 8 bits one pair could, so the
/// inputs come in two parts.
template <size_t bits>
struct PlainDot {
    static constexpr size_t parts = bits == 8 ? 2 : 1;
    Ints total;
    std::array<Ints, parts> pairs;

    HWY_INLINE void add(size_t quad, Ints weights, const std::array<std::int32_t, 8 * parts>& inputs) {
        for (size_t part = 0; part < parts; ++part) {
            add_pairs(pairs[part], quad % run == 0, weights, hn::Set(integers, inputs[8 * part + quad]));
            if ((quad + 1) % run == 0) total += widened(pairs[part], part == 0 ? 1 : 16);
        }
    }

private:
    static constexpr size_t run = bits == 8 ? 8 : 128 >> bits;

    static HWY_INLINE void add_pairs(Ints& sums, bool starts, Ints weights, Ints inputs) {
        Ints products;
        asm("vpmaddubsw %2, %1, %0" : "=v"(products.raw) : "v"(weights.raw), "v"(inputs.raw));
        if (starts) {
            sums = products;
        } else {
            asm("vpaddw %1, %0, %0" : "+v"(sums.raw) : "v"(products.raw));
        }
    }
    static HWY_INLINE Ints widened(Ints sums, std::uint32_t factor) {
        asm("vpmaddwd %1, %0, %0" : "+v"(sums.raw) : "vm"(splat_bits(0x10001 * factor).raw));
        return sums;
    }
};

#else

template <size_t bits>
struct PlainDot {
    static constexpr size_t parts = 1;
    Ints total;

    HWY_INLINE void add(size_t quad, Ints weights, const std::array<std::int32_t, 8>& inputs) {
        for (int shift = 0; shift < 32; shift += 8) {
            total += (hn::ShiftRightSame(weights, shift) & splat_bits(255)) *
                     hn::ShiftRight<24>(hn::ShiftLeftSame(hn::Set(integers, inputs[quad]), 24 - shift));
        }
    }
};

#endif

#if HWY_TARGET == HWY_AVX3
template <size_t bits>
struct VnniDot {
    static constexpr size_t parts = 1;
    Ints total;

    HWY_INLINE void add(size_t quad, Ints weights, const std::array<std::int32_t, 8>& inputs) {
        asm("vpdpbusd %2, %1, %0" : "+v"(total.raw) : "v"(weights.raw), "v"(hn::Set(integers, inputs[quad]).raw));
    }
};
#endif

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
