// A run's losses in bits per byte against its steps, and what they say about it.
#pragma once

#include <QList>
#include <QPointF>

#include "engine/store/records.h"

namespace parrotlet::window {

using Points = QList<QPointF>;

enum class Trend : std::uint8_t { too_early, learning, level, memorising };

class LossCurves {
public:
    /// A step that is here already is replaced, with all that follow it.
    void add(const std::vector<Metric>& metrics, const TextSize& text);

    [[nodiscard]] const Points& training() const { return training_; }
    [[nodiscard]] const Points& validation() const { return validation_; }
    [[nodiscard]] std::optional<QPointF> best() const;
    [[nodiscard]] Trend trend() const;

private:
    Points training_;
    Points validation_;
};

/// At most two points for each of `columns` equal stretches: the lowest and the highest, so that the line looks the
/// same.
Points reduce(const Points& points, qsizetype columns);

}  // namespace parrotlet::window
