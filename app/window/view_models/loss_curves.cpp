#include "app/window/view_models/loss_curves.h"

#include <cmath>
#include <numbers>

namespace parrotlet::window {
namespace {

void put(Points& points, double step, std::optional<double> value) {
    while (!points.empty() && points.back().x() >= step) points.pop_back();
    if (value && std::isfinite(*value)) points.emplace_back(step, *value);
}

}  // namespace

void LossCurves::add(const std::vector<Metric>& metrics, const TextSize& text) {
    const double bits_per_byte_of_a_nat =
        static_cast<double>(text.tokens - text.given) / static_cast<double>(text.bytes) / std::numbers::ln2;
    for (const Metric& metric : metrics) {
        const auto step = static_cast<double>(metric.at.step);
        put(training_, step, metric.loss * bits_per_byte_of_a_nat);
        put(validation_, step, metric.validation ? std::optional(metric.validation->bits_per_byte) : std::nullopt);
    }
}

std::optional<QPointF> LossCurves::best() const {
    if (validation_.empty()) return std::nullopt;
    return *std::ranges::min_element(validation_, {}, &QPointF::y);
}

Trend LossCurves::trend() const {
    constexpr double noticeable = 0.01;
    const std::optional<QPointF> lowest = best();
    if (!lowest || validation_.size() < 2) return Trend::too_early;
    const QPointF latest = validation_.back();
    if (latest.y() > lowest->y() * (1 + 2 * noticeable)) return Trend::memorising;

    // Against the last test before the latest third of the run.
    const auto after =
        std::ranges::upper_bound(validation_.begin() + 1, validation_.end(), latest.x() * 2 / 3, {}, &QPointF::x);
    return latest.y() < std::prev(after)->y() * (1 - noticeable) ? Trend::learning : Trend::level;
}

Points reduce(const Points& points, qsizetype columns) {
    if (points.size() <= 2 * columns) return points;
    Points reduced;
    for (qsizetype column = 0; column < columns; ++column) {
        const auto [low, high] =
            std::ranges::minmax_element(points.begin() + points.size() * column / columns,
                                        points.begin() + points.size() * (column + 1) / columns, {}, &QPointF::y);
        reduced << *std::min(low, high) << *std::max(low, high);
    }
    return reduced;
}

}  // namespace parrotlet::window
