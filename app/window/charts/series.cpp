#include "app/window/charts/series.h"

#include <algorithm>

namespace parrotlet::window {

void Series::Sums::add(const Sums& more) {
    x += more.x;
    y += more.y;
    low = std::min(low, more.low);
    high = std::max(high, more.high);
}

Series::Series(const Points& points) {
    for (const QPointF& point : points) push_back(point);
}

void Series::push_back(QPointF point) {
    if (size() % block_size == 0) blocks_.push_back(Block{});
    Block& last = blocks_.back();
    last.points.push_back(point);
    last.sums.add(point);
}

void Series::truncate(qsizetype count) {
    if (count >= size()) return;
    const Points rest = blocks_.at(count / block_size).points.first(count % block_size);
    blocks_.erase(blocks_.cbegin() + count / block_size, blocks_.cend());
    for (const QPointF& point : rest) push_back(point);
}

qsizetype Series::count_before(double x) const {
    const auto block =
        std::ranges::lower_bound(blocks_, x, {}, [](const Block& each) { return each.points.back().x(); });
    if (block == blocks_.end()) return size();
    const auto point = std::ranges::lower_bound(block->points, x, {}, &QPointF::x);
    return (block - blocks_.begin()) * block_size + (point - block->points.begin());
}

Bucket Series::bucket_of(qsizetype first, qsizetype end) const {
    Sums sums;
    for (qsizetype index = first; index < end;) {
        if (index % block_size == 0 && index + block_size <= end) {
            sums.add(blocks_[index / block_size].sums);
            index += block_size;
        } else {
            sums.add(at(index++));
        }
    }
    const auto count = static_cast<double>(end - first);
    return {.x = sums.x / count, .low = sums.low, .high = sums.high, .mean = sums.y / count, .count = count};
}

}  // namespace parrotlet::window
