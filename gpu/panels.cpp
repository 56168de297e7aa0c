#include "gpu/panels.h"

#include <bit>
#include <cstring>
#include <random>

#include "gpu/tensor.h"

namespace parrotlet::gpu {
namespace {

using Words = std::array<std::uint32_t, 8>;
constexpr std::uint32_t low_bits = 0x0f0f0f0f;

template <BlockFormat format>
Words words_of(const Words& quads) {
    if (format.bits == 8) return quads;
    Words words{};
    for (size_t word = 0; word < 4; ++word) words[word] = (quads[word] & low_bits) | (quads[word + 4] & low_bits) << 4U;
    for (size_t quad = 0; quad < 8 && format.bits > 4; ++quad) {
        const HighBits high(format, quad);
        words[high.word] |= (quads[quad] >> 4U & high.mask) << high.shift;
    }
    return words;
}

Words quads_of(const Words& words, BlockFormat format) {
    if (format.bits == 8) return words;
    Words quads;
    for (size_t quad = 0; quad < 8; ++quad) {
        const HighBits high(format, quad);
        quads[quad] = (words[quad % 4] >> (quad / 4 * 4) & low_bits) | (words[high.word] >> high.shift & high.mask)
                                                                           << 4U;
    }
    return quads;
}

/// Steps from line to line of a block, along one row.
class Cursor {
public:
    Cursor(std::byte* block, size_t row) : line_(block), lane_(row % panel_rows) {}

    template <class Item>
    void write(Item item) {
        std::memcpy(advance(sizeof(Item)), &item, sizeof(Item));
    }
    template <class Item>
    void read(Item& item) {
        std::memcpy(&item, advance(sizeof(Item)), sizeof(Item));
    }

private:
    std::byte* advance(size_t bytes) {
        std::byte* item = line_ + lane_ * bytes;
        line_ += panel_rows * bytes;
        return item;
    }

    std::byte* line_;
    size_t lane_;
};

template <BlockFormat format>
void write_block(Cursor cursor, const Block& block) {
    cursor.write(block.scale);
    if (format.has_offset()) cursor.write(block.offset);
    for (size_t group = 0; group < format.groups; ++group) {
        for (size_t which = 0; which < format.factor_bytes(); ++which) cursor.write(block.factors[group][which]);
        Words quads;
        std::memcpy(quads.data(), &block.steps[group * group_size], group_size);
        const Words words = words_of<format>(quads);
        for (size_t word = 0; word < format.bits; ++word) cursor.write(words[word]);
    }
}

}  // namespace

// By a table, since a build for every processor cannot assume an instruction for it.
float from_f16(std::uint16_t bits) {
    static const std::vector<float> table = [] {
        std::vector<float> values(65536);
        for (size_t index = 0; index < values.size(); ++index)
            values[index] = static_cast<float>(std::bit_cast<_Float16>(static_cast<std::uint16_t>(index)));
        return values;
    }();
    return table[bits];
}

void Block::dequantise(BlockFormat format, float* weights) const {
    constexpr size_t half_size = group_size / 2;
    const float block_scale = from_f16(scale);
    const float block_offset = from_f16(offset);
    for (size_t half = 0; half < 2 * format.groups; ++half) {
        const auto factor = [&](size_t which) {
            return format.has_factors() ? static_cast<float>(factors[half / 2][which]) : 1;
        };
        const float slope = block_scale * factor(format.scales_halves() ? half % 2 : 0);
        const float least = format.has_offset() ? block_offset * factor(1) : -0.0F;
        for (size_t i = half * half_size; i < (half + 1) * half_size; ++i)
            weights[i] = slope * static_cast<float>(steps[i] - format.zero) + least;
    }
}

void QuantisedMatrix::put(size_t row, size_t index, const Block& block) const {
    // With the format known, the loops fall away, and a model loads twice as fast.
    static constexpr auto by_format = []<size_t... each>(std::index_sequence<each...>) {
        return std::array{&write_block<block_formats[each]>...};
    }(std::make_index_sequence<block_formats.size()>());
    by_format[index_of_format(type_)](Cursor(block_at(row, index), row), block);
}

void QuantisedMatrix::read_row(size_t row, float* weights) const {
    Block block;
    for (size_t index = 0; index < blocks_; ++index) {
        Cursor cursor(block_at(row, index), row);
        cursor.read(block.scale);
        if (format_.has_offset()) cursor.read(block.offset);
        for (size_t group = 0; group < format_.groups; ++group) {
            for (size_t which = 0; which < format_.factor_bytes(); ++which) cursor.read(block.factors[group][which]);
            Words words{};
            for (size_t word = 0; word < format_.bits; ++word) cursor.read(words[word]);
            std::memcpy(&block.steps[group * group_size], quads_of(words, format_).data(), group_size);
        }
        block.dequantise(format_, weights + index * format_.size());
    }
}

std::vector<std::byte> random_panels(size_t rows, size_t columns, DataType type, std::uint32_t seed) {
    const BlockFormat format = block_format(type);
    std::vector<std::byte> bytes(bytes_for(type, round_up(rows, panel_rows) * columns));
    std::mt19937 generator(seed);
    const size_t exponent = 14 - format.bits - (format.has_factors() ? 6 : 0);
    // Half are subnormal, as in real files.
    const auto half = [&] {
        return static_cast<std::uint16_t>((generator() & 0x83ffU) | generator() % 2 * exponent << 10U);
    };
    for (size_t index = 0; index < rows * columns / format.size(); ++index) {
        Block block{.scale = half(), .offset = half(), .factors = {}, .steps = {}};
        for (auto& pair : block.factors)
            pair = {static_cast<std::int8_t>(generator()), static_cast<std::int8_t>(generator())};
        for (size_t i = 0; i < format.size(); ++i) block.steps[i] = generator() % (1U << format.bits);
        QuantisedMatrix(type, columns, bytes.data()).put(index % rows, index / rows, block);
    }
    return bytes;
}

}  // namespace parrotlet::gpu
