// Which forms of the shaders a device runs, in which tiles, and the limits that they keep to. Nothing here calls
// Vulkan.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gpu/tensor.h"

namespace parrotlet::gpu::vulkan {

/// The defaults are the least that Vulkan allows a device.
struct Limits {
    size_t binding_bytes = size_t{1} << 27;
    size_t buffer_bytes = size_t{1} << 30;
    size_t shared_bytes = 16384;
    size_t threads = 128;  ///< In a group.
    size_t groups = 65535;
};

/// As in shaders/crew.glsl. The default is the one for plain registers.
struct Fragment {
    size_t crew = 16;
    size_t rows = 16;
    size_t columns = 16;
    size_t depth = 4;

    [[nodiscard]] size_t own_quads() const { return rows * columns / 4 / crew; }
    /// It must divide the shaders' steps, start its rows at multiples of 16 bytes, and give a thread one to four quads.
    [[nodiscard]] bool suits_cooperative_shaders() const {
        const auto divides = [](size_t side, size_t step) { return side % 8 == 0 && step % side == 0; };
        return divides(rows, 32) && divides(columns, 32) && divides(depth, 32) && crew >= columns / 4 &&
               own_quads() >= 1 && own_quads() <= 4;
    }
};

/// As in shaders/matmul.comp. Every tile sums in the same order, so the choice of one changes no result.
struct Tile {
    size_t rows = 64;
    size_t columns = 64;
    size_t patch_rows = 32;
    size_t patch_columns = 32;
    double flops_per_second = 1e11;  ///< With enough tiles to fill the device.
};

/// One way to do matmul and attention.
struct Products {
    bool cooperative = false;
    Fragment fragment;
    std::vector<Tile> tiles = std::vector<Tile>(1);

    [[nodiscard]] size_t slab() const { return cooperative ? 32 : 16; }
    [[nodiscard]] size_t threads(const Tile& tile) const {
        return tile.rows / tile.patch_rows * (tile.columns / tile.patch_columns) * fragment.crew;
    }
    /// Of a block in shared memory, with its padding.
    [[nodiscard]] size_t staged_bytes(size_t rows, size_t columns, DataType type) const {
        return rows * (columns + (cooperative ? 8 : 4)) * size_of(type);
    }
    /// Of the shared memory through which cooperative matrices hand over their sums.
    [[nodiscard]] size_t tray_bytes(size_t threads) const {
        return cooperative ? threads * fragment.own_quads() * 16 : 0;
    }

    [[nodiscard]] bool fits(const Tile& tile, DataType type, const Limits& limits) const;
    /// The tiles that are worth timing.
    [[nodiscard]] std::vector<Tile> candidates(DataType type, const Limits& limits) const;
    [[nodiscard]] double flops_per_second() const;
};

/// A driver would not compile a kernel. Unlike a lack of memory, that says something lasting about the variant.
struct UnsupportedKernel : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Each asks more of a device than the one before.
enum class Variant : std::uint8_t { f32, f16, cooperative_matrix };

struct Kernels {
    Products for_f32;
    std::optional<Products> for_f16;  ///< Without these, the device stores no f16.
    double bytes_per_second = 1e10;
    bool integer_dot = false;  ///< Without it, a prompt's quantised weights become floats in the tiles of a matmul.

    [[nodiscard]] Variant variant() const {
        if (!for_f16) return Variant::f32;
        return for_f16->cooperative ? Variant::cooperative_matrix : Variant::f16;
    }
};

std::string name_of(Variant variant);
/// Such as "16×16×16 by 32 threads".
std::string name_of(const Fragment& fragment);

}  // namespace parrotlet::gpu::vulkan
