#include "app/window/charts/plot.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

namespace parrotlet::window {
namespace {

/// A spreadsheet would take text that starts so for a formula.
std::string csv_field(QString text) {
    if (!text.isEmpty() && QStringView(u"=+-@\t\r").contains(text.front())) text.prepend('\'');
    return '"' + text.replace('"', "\"\"").toStdString() + '"';
}

std::vector<double> logarithmic_ticks(Range range, int most) {
    const double decades = std::log10(range.high / range.low);
    std::vector<double> ticks;
    const int stride = static_cast<int>(decades / most) + 1;
    for (auto power = static_cast<int>(std::floor(std::log10(range.low))); power <= std::log10(range.high);
         power += stride) {
        for (const int factor : {1, 2, 5}) {
            const double tick = factor * std::pow(10, power);
            if (tick >= range.low && tick <= range.high && (factor == 1 || 3 * decades <= most)) ticks.push_back(tick);
        }
    }
    return ticks;
}

}  // namespace

std::vector<Bucket> buckets_of(const Series& points, Range x, int columns) {
    const qsizetype end = std::min(points.count_before(std::nextafter(x.high, HUGE_VAL)) + 1, points.size());
    const double width = x.size() / columns;
    std::vector<Bucket> buckets;
    for (qsizetype first = std::max<qsizetype>(points.count_before(x.low) - 1, 0); first < end;) {
        const double edge = x.low + (std::floor((points.at(first).x() - x.low) / width) + 1) * width;
        const qsizetype next = std::clamp(points.count_before(edge), first + 1, end);
        buckets.push_back(points.bucket_of(first, next));
        first = next;
    }
    return buckets;
}

Points smoothed(const std::vector<Bucket>& buckets, double reach) {
    Points points;
    for (const Bucket& centre : buckets) {
        // A loss falls steeply at first, so there the reach is shorter.
        const double radius = std::min(reach, (centre.x - buckets.front().x) / 3);
        double weights = 0, xs = 0, ys = 0, squares = 0, products = 0;
        for (auto other = std::ranges::upper_bound(buckets, centre.x - radius, {}, &Bucket::x);
             other != buckets.end() && other->x < centre.x + radius; ++other) {
            const double x = (other->x - centre.x) / radius;
            const double weight = other->count * (1 - x * x) * (1 - x * x);
            weights += weight;
            xs += weight * x;
            ys += weight * other->mean;
            squares += weight * x * x;
            products += weight * x * other->mean;
        }
        const double spread = weights * squares - xs * xs;
        points.emplace_back(centre.x, spread > 1e-9 ? (squares * ys - xs * products) / spread : centre.mean);
    }
    return points;
}

std::vector<double> ticks_in(Range range, int most, bool is_logarithmic) {
    if (is_logarithmic && range.high > 10 * range.low) return logarithmic_ticks(range, most);
    const double least_gap = range.size() / most;
    const double power = std::pow(10, std::floor(std::log10(least_gap)));
    double gap = power;
    for (const double factor : {2, 5, 10}) {
        if (gap < least_gap) gap = power * factor;
    }
    std::vector<double> ticks;
    for (auto index = std::llround(std::ceil(range.low / gap)); static_cast<double>(index) * gap <= range.high; ++index)
        ticks.push_back(static_cast<double>(index) * gap);
    return ticks;
}

std::string as_csv(const Plot& plot) {
    std::string csv = fmt::format("{},{},{}\n", "curve", csv_field(plot.x_name), csv_field(plot.y_name));
    for (const Curve& curve : plot.curves) {
        const std::string name = csv_field(curve.name);
        for (qsizetype index = 0; index < curve.points.size(); ++index) {
            const QPointF point = curve.points.at(index);
            fmt::format_to(std::back_inserter(csv), "{},{},{:.7g}\n", name, point.x(), point.y());
        }
    }
    return csv;
}

}  // namespace parrotlet::window
