// What a chart shows, and how its curves are brought down to what fits on a screen.
#pragma once

#include <QString>
#include <vector>

#include "app/window/charts/series.h"

namespace parrotlet::window {

struct Curve {
    /// A `noisy` one has a point for each step, and is drawn as a pale band with its smoothed course on top.
    enum class Style : std::uint8_t { noisy, line, dots, dashed, mark };

    QString name;
    Series points;
    size_t colour = 0;  ///< Of the theme's series.
    Style style = Style::line;
    bool is_listed = true;  ///< In the legend.
};

struct Plot {
    QString x_name, y_name;
    std::vector<Curve> curves;
    double x_end = 0;  ///< The axis reaches at least this far, so that curves grow towards the end of their plan.
    bool is_logarithmic = false;
    double smoothing = 0;  ///< From zero to one.
};

struct Range {
    double low = 0;
    double high = 0;

    [[nodiscard]] double size() const { return high - low; }
    [[nodiscard]] double share_of(double value) const { return (value - low) / size(); }
    [[nodiscard]] double at(double share) const { return low + share * size(); }
};

/// Of the points in the range, and the nearest on each side. A spike survives, as a bucket's `low` or `high`.
std::vector<Bucket> buckets_of(const Series& points, Range x, int columns);

/// Their means, each replaced by the line that best fits its neighbours within about `reach`. Unlike a running
/// average, that does not lag behind a falling curve.
Points smoothed(const std::vector<Bucket>& buckets, double reach);

/// At most about so many round numbers in the range.
std::vector<double> ticks_in(Range range, int most, bool is_logarithmic = false);

/// A row for each point of each curve.
std::string as_csv(const Plot& plot);

}  // namespace parrotlet::window
