// Sums of products of bytes, in the best way that each instruction set has. Highway 1.0 has no op for them.
//
// A Dot adds up to eight quads. Each lane of `weights` is four unsigned steps of so many bits, and each lane of
// `inputs` four signed ones from −127 to 127. Every Dot gives the same, exact total.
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

/// Sums pairs of products in 16 bits, for as long as they cannot overflow. Steps of 8 bits go as two of 4.
template <size_t bits>
struct PlainDot {
    Ints total;
    Ints low, high;

    HWY_INLINE void add(size_t quad, Ints weights, Ints inputs) {
        const bool starts = quad % run == 0;
        if constexpr (bits == 8) {
            const Ints nibbles = splat_bits(0x0f0f0f0f);
            add_pairs(low, starts, weights & nibbles, inputs);
            add_pairs(high, starts, hn::ShiftRight<4>(weights) & nibbles, inputs);
        } else {
            add_pairs(low, starts, weights, inputs);
        }
        if ((quad + 1) % run != 0) return;
        total += widened(low, 1);
        if constexpr (bits == 8) total += widened(high, 16);
    }

private:
    static constexpr size_t run = bits == 8 ? 8 : 128 >> bits;

    static HWY_INLINE void add_pairs(Ints& sums, bool starts, Ints weights, Ints inputs) {
        Ints pairs;
        asm("vpmaddubsw %2, %1, %0" : "=v"(pairs.raw) : "v"(weights.raw), "v"(inputs.raw));
        if (!starts) asm("vpaddw %1, %0, %0" : "+v"(pairs.raw) : "v"(sums.raw));
        sums = pairs;
    }
    static HWY_INLINE Ints widened(Ints pairs, std::uint32_t factor) {
        asm("vpmaddwd %1, %0, %0" : "+v"(pairs.raw) : "vm"(splat_bits(0x10001 * factor).raw));
        return pairs;
    }
};

#else

template <size_t bits>
struct PlainDot {
    Ints total;

    HWY_INLINE void add(size_t /*quad*/, Ints weights, Ints inputs) {
        for (int shift = 0; shift < 32; shift += 8) {
            total += (hn::ShiftRightSame(weights, shift) & splat_bits(255)) *
                     hn::ShiftRight<24>(hn::ShiftLeftSame(inputs, 24 - shift));
        }
    }
};

#endif

#if HWY_TARGET == HWY_AVX3
template <size_t bits>
struct VnniDot {
    Ints total;

    HWY_INLINE void add(size_t /*quad*/, Ints weights, Ints inputs) {
        asm("vpdpbusd %2, %1, %0" : "+v"(total.raw) : "v"(weights.raw), "v"(inputs.raw));
    }
};
#endif

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
