// How quantised weights lie in memory, on every device.
//
// A panel interleaves 32 rows, so that a vector's lanes, or a GPU's neighbouring threads, each take a row and no sum
// crosses them. It is its blocks in turn, and each item of a block is there 32 times in a line, once for each row:
//
//     the scale (f16), then any offset (f16)
//     for each group: any first and second factor (i8), then as many words (u32) as a step has bits
//
// A quad is four neighbouring steps, one to a byte, which is what an integer dot product takes. With 8 bits, word q is
// quad q. Otherwise word q % 4 has its four low bits, in the upper half of each byte for q ≥ 4, and the further words
// have the bits above those for all eight quads in turn.
#pragma once

#include <vector>

#include "gpu/data_type.h"

namespace parrotlet::gpu {

/// One block of one row, taken apart.
struct Block {
    std::uint16_t scale = 0;  ///< The bits of an f16, as is the offset.
    std::uint16_t offset = 0;
    std::array<std::array<std::int8_t, 2>, 8> factors;
    std::array<std::uint8_t, 8 * group_size> steps;

    void dequantise(BlockFormat format, float* weights) const;
};

float from_f16(std::uint16_t bits);

/// Where the bits of a quad that lie above the low four are.
struct HighBits {
    constexpr HighBits(BlockFormat format, size_t quad)
        : word(4 + quad * (format.bits - 4) / 8),
          shift(quad * (format.bits - 4) % 8),
          mask(0x01010101U * ((1U << (format.bits - 4)) - 1)) {}

    size_t word, shift;
    std::uint32_t mask;
};

/// A matrix in panels, on the host.
class QuantisedMatrix {
public:
    QuantisedMatrix(DataType type, size_t columns, std::byte* memory)
        : type_(type), format_(block_format(type)), blocks_(columns / format_.size()), memory_(memory) {}

    void put(size_t row, size_t index, const Block& block) const;
    void read_row(size_t row, float* weights) const;

private:
    [[nodiscard]] std::byte* block_at(size_t row, size_t index) const {
        return memory_ + (row / panel_rows * blocks_ + index) * panel_rows * format_.bytes();
    }

    DataType type_;
    BlockFormat format_;
    size_t blocks_;
    std::byte* memory_;
};

/// For tests: a matrix with every part of every block drawn from its whole range, and weights of about one at most.
std::vector<std::byte> random_panels(size_t rows, size_t columns, DataType type, std::uint32_t seed);

}  // namespace parrotlet::gpu
