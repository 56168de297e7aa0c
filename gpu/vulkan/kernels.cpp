#include "gpu/vulkan/kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace parrotlet::gpu::vulkan {

bool Products::fits(const Tile& tile, DataType type, const Limits& limits) const {
    const auto slab_bytes = [&](size_t side) {
        return std::max(staged_bytes(side, slab(), type), staged_bytes(slab(), side, type));
    };
    // More sums than this, or more threads, would leave a GPU too few registers for the rest.
    const size_t most_sums = cooperative ? 128 : 64;
    return tile.patch_rows % fragment.rows == 0 && tile.patch_columns % fragment.columns == 0 &&
           tile.patch_rows * tile.patch_columns / fragment.crew <= most_sums &&
           threads(tile) <= std::min<size_t>(limits.threads, 256) &&
           slab_bytes(tile.rows) + slab_bytes(tile.columns) + tray_bytes(threads(tile)) <= limits.shared_bytes;
}

std::vector<Tile> Products::candidates(DataType type, const Limits& limits) const {
    // Large tiles read the least memory, and small ones spread a small product over the whole device.
    std::vector<Tile> all{
        {128, 128, 64, 64}, {128, 128, 64, 32}, {128, 64, 64, 32}, {64, 64, 32, 32}, {32, 32, 16, 16}};
    if (!cooperative) all.insert(all.end(), {{128, 128, 32, 32}, {128, 64, 32, 32}});
    std::erase_if(all, [&](const Tile& tile) { return !fits(tile, type, limits); });
    return all;
}

double Products::flops_per_second() const {
    return std::ranges::max(tiles, {}, &Tile::flops_per_second).flops_per_second;
}

std::string name_of(Variant variant) {
    return std::array{"f32", "f16", "cooperative_matrix"}.at(static_cast<size_t>(variant));
}

std::string name_of(const Fragment& fragment) {
    return fmt::format("{}×{}×{} by {} threads", fragment.rows, fragment.columns, fragment.depth, fragment.crew);
}

}  // namespace parrotlet::gpu::vulkan
