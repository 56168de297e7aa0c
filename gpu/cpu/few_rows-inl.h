// Products of a row or two with a matrix that is read once, as it lies, in f32 or f16. Decoding is made of these.
//
// Both take a vector's worth of the matrix's rows at a time. That order defeats the processor's prefetcher, so their
// callers fetch the rows to come, in order and a little at a time.
#if defined(PARROTLET_CPU_FEW_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_FEW_ROWS_INL_H
#undef PARROTLET_CPU_FEW_ROWS_INL_H
#else
#define PARROTLET_CPU_FEW_ROWS_INL_H
#endif

#include "gpu/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

/// Fewer rows than this do not repay the packing of a matrix.
constexpr size_t rows_worth_packing = 4;

/// Fetches memory in order, at a steady pace.
class Fetcher {
public:
    /// For the block of rows that comes some way after this one, which is worked on in `steps` vectors.
    template <class Value>
    Fetcher(RowsOf<Value> block, size_t steps)
        : next_(reinterpret_cast<const char*>(block[lanes]) + 4096),
          lines_(divide_up(lanes * block.stride * sizeof(Value), 64 * steps)) {}

    HWY_INLINE void step() {
        for (size_t line = 0; line < lines_; ++line, next_ += 64) __builtin_prefetch(next_, 0, 2);
    }

private:
    const char* next_;
    size_t lines_;
};

/// Calls `body(i, vector)` for that part of each of `lanes` rows. Past `count`, the last row stands in.
template <class Value, class Part, class Body>
HWY_INLINE void down_rows(RowsOf<Value> matrix, size_t count, Part part, const Body& body) {
    const Value* row = matrix.data;
#pragma GCC unroll 16
    for (size_t i = 0; i < lanes; ++i) {
        body(i, part.load(row));
        row += i + 1 < count ? matrix.stride : 0;
    }
}

/// Lane i is x · matrix[i], for the first `count` rows.
template <class Value>
HWY_INLINE Vector dots(const float* x, RowsOf<Value> matrix, size_t count, size_t depth, Fetcher& ahead) {
    std::array<Vector, lanes> sums;
    for (Vector& sum : sums) sum = splat(0);
    for_vectors(depth, [&](auto part) __attribute__((always_inline)) {
        ahead.step();
        const Vector own = part.load(x);
        down_rows(matrix, count, part, [&](size_t i, Vector other) { sums[i] = hn::MulAdd(own, other, sums[i]); });
    });
#if HWY_TARGET != HWY_SCALAR
    // Each round halves the vectors, and the lanes that each sum is spread over.
#pragma GCC unroll 4
    for (size_t left = lanes / 2; left > 0; left /= 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < left; ++i) {
            sums[i] = hn::ConcatEven(floats, sums[2 * i + 1], sums[2 * i]) +
                      hn::ConcatOdd(floats, sums[2 * i + 1], sums[2 * i]);
        }
    }
#endif
    return sums[0];
}

/// out += Σ weights[i] · matrix[i], over the first `count` rows.
template <class Value>
HWY_INLINE void add_weighted(const float* weights, RowsOf<Value> matrix, size_t count, size_t width, float* out,
                             Fetcher& ahead) {
    std::array<Vector, lanes> shares;
    for (size_t i = 0; i < lanes; ++i) shares[i] = splat(i < count ? weights[i] : 0);
    for_vectors(width, [&](auto part) __attribute__((always_inline)) {
        ahead.step();
        std::array sums{part.load(out), splat(0)};
        down_rows(matrix, count, part,
                  [&](size_t i, Vector row) { sums[i % 2] = hn::MulAdd(shares[i], row, sums[i % 2]); });
        part.store(out, sums[0] + sums[1]);
    });
}

/// Calls `body(first, count)` for each `lanes` rows. Its count is a constant in all calls but the last.
template <class Body>
HWY_INLINE void for_row_blocks(size_t rows, const Body& body) {
    size_t first = 0;
    for (; first + lanes <= rows; first += lanes) body(first, std::integral_constant<size_t, lanes>());
    if (first < rows) body(first, rows - first);
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
