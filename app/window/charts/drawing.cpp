#include "app/window/charts/drawing.h"

#include <QApplication>
#include <QBuffer>
#include <QSvgGenerator>
#include <cmath>

#include "app/window/strings.h"

namespace parrotlet::window {
namespace {

using enum Curve::Style;
constexpr double swatch_width = 22;

QString number_text(double value) {
    return std::abs(value) >= 1000 ? QLocale().toString(value, 'f', 0) : QLocale().toString(value, 'g', 4);
}

/// As short as leaves it apart from its neighbours.
QString tick_text(double value, Range range) {
    for (const auto& [unit, suffix] : {std::pair(1e9, "B"), {1e6, "M"}, {1e3, "k"}}) {
        if (range.size() >= 5 * unit && value >= unit) return QLocale().toString(value / unit, 'g', 7) + suffix;
    }
    return QLocale().toString(value, 'g', 9);
}

QPen pen_for(const Curve& curve, const Colours& colours) {
    if (curve.style == dashed) return {colours.faint_text, 1, Qt::DashLine};
    return {colours.of_series(curve.colour), curve.style == noisy ? 1.4 : 2.0, Qt::SolidLine, Qt::RoundCap,
            Qt::RoundJoin};
}

void paint_dot(QPainter& painter, const Colours& colours, const Curve& curve, QPointF at) {
    painter.setBrush(colours.of_series(curve.colour));
    painter.setPen(curve.style == mark ? QPen(colours.card, 1.5) : QPen(Qt::NoPen));
    if (curve.style == mark) {
        painter.drawPolygon(QPolygonF({{-7, 0}, {0, -7}, {7, 0}, {0, 7}}).translated(at));
    } else {
        painter.drawEllipse(at, 3, 3);
    }
}

/// A piece of the curve, and some text after it.
void paint_key(QPainter& painter, const Colours& colours, const Curve& curve, const QRectF& place,
               const QString& text) {
    const QPointF middle(place.left() + 8, place.center().y());
    painter.setPen(pen_for(curve, colours));
    if (curve.style != mark) painter.drawLine(middle - QPointF(7, 0), middle + QPointF(7, 0));
    if (curve.style == mark || curve.style == dots) paint_dot(painter, colours, curve, middle);
    painter.setPen(colours.text);
    const QRectF words = place.adjusted(swatch_width, 0, 1, 0);
    painter.drawText(words, Qt::AlignVCenter | Qt::TextSingleLine,
                     QFontMetricsF(painter.font()).elidedText(text, Qt::ElideMiddle, words.width()));
}

void paint_for_paper(QPaintDevice& device, const Plot& plot, QSize size) {
    constexpr int margin = 16;
    QPainter painter(&device);
    QFont font = QApplication::font();
    font.setPixelSize(13);
    painter.fillRect(QRect({}, size), paper_colours().card);
    painter.setFont(font);
    painter.setPen(paper_colours().text);
    painter.drawText(margin, 24, plot.y_name);
    painter.translate(margin, 2 * margin);
    Drawing(plot, size - QSize(2 * margin, 3 * margin), font).paint(painter, paper_colours());
}

}  // namespace

Drawing::Drawing(const Plot& plot, QSize size, const QFont& font, std::optional<Range> zoom)
    : x_name_(plot.x_name), font_(font), is_logarithmic_(plot.is_logarithmic) {
    x_.high = std::max(plot.x_end, 1.0);
    for (const Curve& curve : plot.curves) {
        if (!curve.points.empty()) x_.high = std::max(x_.high, curve.points.back().x());
    }
    x_ = zoom.value_or(x_);
    const double reach = x_.size() * plot.smoothing * plot.smoothing / 4;
    for (const Curve& curve : plot.curves) {
        Trace& trace = traces_.emplace_back(
            Trace{.curve = curve, .band = buckets_of(curve.points, x_, std::max(size.width() / 2, 1))});
        trace.course = smoothed(trace.band, curve.style == noisy ? reach : 0);
        if (is_logarithmic_) trace.course.removeIf([](QPointF point) { return point.y() <= 0; });
    }
    fit_y();
    lay_out_legend(size.width());

    const QFontMetricsF metrics(font);
    double widest = 0;
    for (const double tick : ticks_in(y_, 6, is_logarithmic_))
        widest = std::max(widest, metrics.horizontalAdvance(tick_text(tick, y_)));
    frame_ = QRectF(QPointF(widest + 12, (legend_.empty() ? 0 : legend_.back().second.bottom()) + 12),
                    QPointF(size.width() - 16, size.height() - 2 * metrics.height() - 8));
}

void Drawing::fit_y() {
    double low = INFINITY, high = -low;
    for (const Trace& trace : traces_) {
        for (const Bucket& bucket : trace.band) {
            const bool is_in_view = bucket.x >= x_.low && bucket.x <= x_.high;
            if ((!is_in_view && trace.curve.style != noisy) || (is_logarithmic_ && bucket.low <= 0)) continue;
            low = std::min(low, bucket.low);
            high = std::max(high, bucket.high);
        }
    }
    if (low > high) low = high = 1;
    const double margin = std::max({(high - low) / 25, std::abs(high) / 1000, 1e-9});
    const double factor = std::pow(high / low, 0.04) * 1.001;
    y_ = is_logarithmic_ ? Range{low / factor, high * factor} : Range{low - margin, high + margin};
}

void Drawing::lay_out_legend(int width) {
    const QFontMetricsF metrics(font_);
    constexpr size_t most_names = 16;
    QRectF place(0, 0, 0, metrics.height() + 2);
    for (size_t index = 0; index < traces_.size() && legend_.size() < most_names; ++index) {
        const Curve& curve = traces_[index].curve;
        if (!curve.is_listed) continue;
        place.setWidth(swatch_width + std::min(metrics.horizontalAdvance(curve.name) + 2, width / 2.0));
        if (place.right() > width) place.moveTopLeft({0, place.bottom()});
        legend_.emplace_back(index, place);
        place.moveLeft(place.right() + 12);
    }
}

QPointF Drawing::place_of(QPointF point) const {
    const double up = is_logarithmic_ ? std::log(std::max(point.y(), y_.low / 2) / y_.low) / std::log(y_.high / y_.low)
                                      : y_.share_of(point.y());
    return {frame_.left() + x_.share_of(point.x()) * frame_.width(), frame_.bottom() - up * frame_.height()};
}

void Drawing::paint(QPainter& painter, const Colours& colours) const {
    painter.save();
    painter.setFont(font_);
    paint_axes(painter, colours);
    painter.setRenderHint(QPainter::Antialiasing);
    for (const auto& [index, place] : legend_)
        paint_key(painter, colours, traces_[index].curve, place, traces_[index].curve.name);
    painter.setClipRect(frame_.adjusted(-2, -8, 8, 8));
    for (const Trace& trace : traces_) paint_trace(painter, colours, trace);
    painter.restore();
}

void Drawing::paint_axes(QPainter& painter, const Colours& colours) const {
    const double line_height = QFontMetricsF(font_).height();
    for (const double tick : ticks_in(y_, 6, is_logarithmic_)) {
        const double y = std::round(place_of({0, tick}).y());
        painter.setPen(colours.tint(colours.border, 0.6));
        painter.drawLine(QLineF(frame_.left(), y, frame_.right(), y));
        painter.setPen(colours.faint_text);
        painter.drawText(QRectF(0, y - line_height / 2, frame_.left() - 8, line_height), Qt::AlignRight,
                         tick_text(tick, y_));
    }
    for (const double tick : ticks_in(x_, std::max(static_cast<int>(frame_.width() / 70), 2))) {
        const QRectF place(place_of({tick, y_.low}).x() - 50, frame_.bottom() + 6, 100, line_height);
        painter.drawText(place, Qt::AlignCenter, tick_text(tick, x_));
    }
    painter.drawText(QRectF(frame_.left(), frame_.bottom() + 6 + line_height, frame_.width(), line_height),
                     Qt::AlignCenter, x_name_);
    painter.setPen(colours.border);
    painter.drawLine(frame_.bottomLeft(), frame_.bottomRight());
}

void Drawing::paint_trace(QPainter& painter, const Colours& colours, const Trace& trace) const {
    const Curve& curve = trace.curve;
    if (curve.style == noisy) {
        // Line by line, since Qt takes many times longer over one jagged shape.
        QList<QLineF> strokes;
        for (const Bucket& bucket : trace.band) {
            const QLineF stroke(place_of({bucket.x, bucket.low}), place_of({bucket.x, bucket.high}));
            if (!strokes.empty()) strokes << QLineF(strokes.back().center(), stroke.center());
            strokes << stroke;
        }
        painter.setPen(QPen(colours.tint(colours.of_series(curve.colour), 0.28), 1));
        painter.drawLines(strokes);
    }
    QList<QLineF> course;
    for (const QPointF& point : trace.course)
        course << QLineF(course.empty() ? place_of(point) : course.back().p2(), place_of(point));
    painter.setPen(pen_for(curve, colours));
    if (curve.style != mark) painter.drawLines(course);
    if (curve.style != mark && curve.style != dots) return;
    for (const QLineF& piece : course) paint_dot(painter, colours, curve, piece.p2());
}

std::vector<Drawing::Value> Drawing::values_near(double x) const {
    std::vector<Value> values;
    for (const Trace& trace : traces_) {
        const Points& points = trace.course;
        if (points.empty() || trace.curve.style == mark || trace.curve.style == dashed || values.size() == 16) continue;
        values.push_back(
            {&trace.curve, std::ranges::min(points, {}, [x](QPointF point) { return std::abs(point.x() - x); })});
    }
    return values;
}

QString Drawing::x_text(double x) const {
    return x_name_ + ' ' + (x_.size() >= 20 ? decimal(x, 0) : number_text(x));
}

QString Drawing::reading(double x) const {
    QStringList parts{x_text(x)};
    for (const auto& [curve, point] : values_near(x)) parts << curve->name + ' ' + number_text(point.y());
    return parts.join(", ");
}

void Drawing::paint_reading(QPainter& painter, const Colours& colours, double x) const {
    const std::vector<Value> values = values_near(x);
    const QFontMetricsF metrics(font_);
    const double line_height = metrics.height() + 2, pixel = place_of({x, y_.low}).x();
    const auto text_of = [&](const Value& value) {
        const bool is_elsewhere = std::abs(value.point.x() - x) > x_.size() / 50;
        return number_text(value.point.y()) + "  " + value.curve->name +
               (is_elsewhere ? ", " + x_text(value.point.x()) : QString());
    };
    painter.setFont(font_);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(colours.faint_text);
    painter.drawLine(QLineF(pixel, frame_.top(), pixel, frame_.bottom()));
    double width = metrics.horizontalAdvance(x_text(x));
    for (const Value& value : values) {
        width = std::max(
            width, std::min(swatch_width + metrics.horizontalAdvance(text_of(value)) + 2, frame_.width() / 2 + 20));
        paint_dot(painter, colours, *value.curve, place_of(value.point));
    }

    QRectF line(pixel < frame_.center().x() ? pixel + 20 : pixel - 20 - width, frame_.top() + 8, width, line_height);
    painter.setPen(colours.border);
    painter.setBrush(colours.card);
    painter.drawRoundedRect(line.adjusted(-8, -6, 8, 6 + line_height * static_cast<double>(values.size())), 6, 6);
    painter.setPen(colours.faint_text);
    painter.drawText(line, Qt::AlignVCenter | Qt::TextDontClip, x_text(x));
    for (const Value& value : values) {
        line.translate(0, line_height);
        paint_key(painter, colours, *value.curve, line, text_of(value));
    }
}

QByteArray as_svg(const Plot& plot, QSize size) {
    QBuffer buffer;
    QSvgGenerator generator;
    generator.setOutputDevice(&buffer);
    generator.setViewBox(QRect({}, size));
    generator.setTitle(plot.y_name);
    generator.setDescription(plot.x_name);
    paint_for_paper(generator, plot, size);
    return buffer.data();
}

QByteArray as_png(const Plot& plot, QSize size) {
    QImage image(2 * size, QImage::Format_RGB32);
    image.setDevicePixelRatio(2);
    paint_for_paper(image, plot, size);
    QBuffer buffer;
    image.save(&buffer, "PNG");
    return buffer.data();
}

}  // namespace parrotlet::window
