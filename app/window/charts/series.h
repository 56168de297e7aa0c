// A curve's points, kept so that a drawing need not go through them all.
#pragma once

#include <QList>
#include <QPointF>
#include <cmath>

namespace parrotlet::window {

/// In the order of x.
using Points = QList<QPointF>;

/// The points that share one column of pixels.
struct Bucket {
    double x, low, high, mean;
    double count;
};

/// The points lie in blocks, each with its sums. Copies share their blocks, so neither copying nor adding a point after
/// it moves the others.
class Series {
public:
    Series() = default;
    Series(const Points& points);

    void push_back(QPointF point);
    /// Keeps only the first so many.
    void truncate(qsizetype count);

    [[nodiscard]] bool empty() const { return blocks_.empty(); }
    [[nodiscard]] qsizetype size() const {
        return empty() ? 0 : (blocks_.size() - 1) * block_size + blocks_.back().points.size();
    }
    [[nodiscard]] QPointF at(qsizetype index) const { return blocks_[index / block_size].points[index % block_size]; }
    [[nodiscard]] QPointF front() const { return at(0); }
    [[nodiscard]] QPointF back() const { return at(size() - 1); }

    [[nodiscard]] qsizetype count_before(double x) const;
    /// Of the points from `first` to just before `end`.
    [[nodiscard]] Bucket bucket_of(qsizetype first, qsizetype end) const;

private:
    static constexpr qsizetype block_size = 128;

    struct Sums {
        double x = 0, y = 0, low = HUGE_VAL, high = -HUGE_VAL;

        void add(const Sums& more);
        void add(QPointF point) { add(Sums{.x = point.x(), .y = point.y(), .low = point.y(), .high = point.y()}); }
    };
    struct Block {
        Points points;
        Sums sums;
    };

    QList<Block> blocks_;  ///< None is empty, and all but the last are full.
};

}  // namespace parrotlet::window
