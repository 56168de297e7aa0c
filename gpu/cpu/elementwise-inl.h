// The ops that treat each element on its own.
#if defined(PARROTLET_CPU_ELEMENTWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PARROTLET_CPU_ELEMENTWISE_INL_H
#undef PARROTLET_CPU_ELEMENTWISE_INL_H
#else
#define PARROTLET_CPU_ELEMENTWISE_INL_H
#endif

#include <bit>

#include "gpu/cpu/simd-inl.h"
#include "gpu/panels.h"

HWY_BEFORE_NAMESPACE();
namespace parrotlet::gpu::cpu::HWY_NAMESPACE {

inline void run(const Copy& op, ThreadPool& pool) {
    const size_t first_row = op.first_row ? static_cast<size_t>(*data_of<std::int32_t>(op.first_row)) : 0;
    with_rows(op.x, [&](auto x) {
        with_rows(op.out, [&](auto out) {
            for_elements(pool, op.x,
                         [=](size_t row, auto part) { part.store(out[first_row + row], part.load(x[row])); });
        });
    });
}

/// Unlike an op, it cannot read past the end.
inline void round_any(std::span<const float> values, std::uint16_t* bits) {
    auto* out = reinterpret_cast<Half*>(bits);
    size_t at = 0;
    for (; has_f16_instructions && at + lanes <= values.size(); at += lanes)
        Whole{at}.store(out, Whole{at}.load(values.data()));
    for (; at < values.size(); ++at) bits[at] = std::bit_cast<std::uint16_t>(static_cast<_Float16>(values[at]));
}

inline void run(const Embed& op, ThreadPool& pool) {
    const auto* indices = data_of<std::uint32_t>(op.indices);
    const Rows residual = rows_of(op.residual);
    const Rows out = rows_of(op.out);
    if (is_quantised(op.table.type)) {
        const QuantisedMatrix table(op.table.type, op.table.columns, data_of<std::byte>(op.table));
        for_shares(pool, op.out.rows, op.out.columns, [&](size_t first, size_t end) {
            for (size_t row = first; row < end; ++row) {
                table.read_row(indices[row], out[row]);
                for_vectors(op.out.columns, [&](auto part) {
                    part.store(out[row], plus_optional(part.load(out[row]), part, residual[row]));
                });
            }
        });
        return;
    }
    with_rows(op.table, [&](auto table) {
        for_elements(pool, op.out, [=](size_t row, auto part) {
            part.store(out[row], plus_optional(part.load(table[indices[row]]), part, residual[row]));
        });
    });
}

/// table[index_of(r)] += x[r]. Threads take columns, so that no two write the same element.
template <class IndexOf>
void add_rows(ThreadPool& pool, const Tensor& x, const Tensor& table, const IndexOf& index_of) {
    constexpr size_t line = 16;
    for_shares(pool, divide_up(x.columns, line), x.rows * line, [&](size_t first, size_t end) {
        const Rows from = rows_of(x).from(0, first * line);
        const Rows to = rows_of(table).from(0, first * line);
        const size_t columns = std::min(end * line, x.columns) - first * line;
        for (size_t row = 0; row < x.rows; ++row) {
            float* sums = to[index_of(row)];
            for_vectors(columns, [&](auto part) { part.store(sums, part.load(sums) + part.load(from[row])); });
        }
    });
}

inline void run(const EmbedGradient& op, ThreadPool& pool) {
    const auto* indices = data_of<std::uint32_t>(op.indices);
    add_rows(pool, op.d_out, op.d_table, [=](size_t row) { return indices[row]; });
}

inline void run(const BiasGradient& op, ThreadPool& pool) {
    if (!op.bounds) {
        add_rows(pool, op.d_out, op.d_bias, [](size_t /*row*/) { return size_t{0}; });
        return;
    }
    const Rows d_out = rows_of(op.d_out);
    const Rows d_bias = rows_of(op.d_bias);
    for_rows_of_experts(pool, op.d_out, op.bounds, [=](size_t expert, size_t row, auto part) {
        part.store(d_bias[expert], part.load(d_bias[expert]) + part.load(d_out[row]));
    });
}

inline void run(const GeluGradient& op, ThreadPool& pool) {
    const Rows input = rows_of(op.x);
    const Rows d_out = rows_of(op.d_out);
    const Rows d_x = rows_of(op.d_x);
    for_elements(pool, op.x, [=](size_t row, auto part) {
        const Vector x = hn::Min(splat(15), hn::Max(splat(-15), part.load(input[row])));
        const Vector gate = gelu_gate(x);
        const Vector steepness = hn::MulAdd(x * x, splat(3 * gelu_cubic), splat(gelu_linear));
        part.store(d_x[row], part.load(d_out[row]) * hn::MulAdd(x * steepness, gate * (splat(1) - gate), gate));
    });
}

inline void run(const SwiGlu& op, ThreadPool& pool) {
    const Rows gate = rows_of(op.gate);
    const Rows up = rows_of(op.up);
    const Rows out = rows_of(op.out);
    for_elements(pool, op.out, [=](size_t row, auto part) {
        const Vector x = part.load(gate[row]);
        part.store(out[row], x * sigmoid(x) * part.load(up[row]));
    });
}

inline void run(const SwiGluGradient& op, ThreadPool& pool) {
    const Rows gate = rows_of(op.gate);
    const Rows up = rows_of(op.up);
    const Rows d_out = rows_of(op.d_out);
    const Rows d_gate = rows_of(op.d_gate);
    const Rows d_up = rows_of(op.d_up);
    for_elements(pool, op.d_out, [=](size_t row, auto part) {
        const Vector x = part.load(gate[row]);
        const Vector open = sigmoid(x);
        const Vector passed = part.load(d_out[row]) * open;
        part.store(d_gate[row], passed * part.load(up[row]) * hn::MulAdd(x, splat(1) - open, splat(1)));
        part.store(d_up[row], passed * x);
    });
}

using Words = hn::RebindToUnsigned<Floats>;
constexpr Words words;

/// MurmurHash3's finaliser, as in dropout.comp, so that both devices drop the same elements.
HWY_INLINE hn::Vec<Words> scramble(hn::Vec<Words> x) {
    x = hn::Xor(x, hn::ShiftRight<16>(x)) * hn::Set(words, 0x85ebca6bU);
    x = hn::Xor(x, hn::ShiftRight<13>(x)) * hn::Set(words, 0xc2b2ae35U);
    return hn::Xor(x, hn::ShiftRight<16>(x));
}

inline void run(const Dropout& op, ThreadPool& pool) {
    const Rows x = rows_of(op.x);
    const Rows residual = rows_of(op.residual);
    const Rows out = rows_of(op.out);
    const size_t columns = op.x.columns;
    const auto key = scramble(hn::Set(words, *data_of<std::uint32_t>(op.seed) + op.site * 0x9e3779b9U));
    const auto first_elements = hn::Iota(words, 0) + key;
    const auto threshold = hn::Set(words, op.threshold());
    const Vector gain = splat(1 / (1 - op.rate));
    for_elements(pool, op.x, [=](size_t row, auto part) {
        const auto hash =
            scramble(first_elements + hn::Set(words, static_cast<std::uint32_t>(row * columns + part.at)));
        const auto dropped = hn::RebindMask(floats, hn::ShiftRight<8>(hash) < threshold);
        part.store(out[row], plus_optional(hn::IfThenZeroElse(dropped, part.load(x[row]) * gain), part, residual[row]));
    });
}

}  // namespace parrotlet::gpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
