// A plot, laid out for one size and one stretch of its x axis. The screen and saved pictures are both drawn by it.
#pragma once

#include <QPainter>
#include <optional>

#include "app/window/charts/plot.h"
#include "app/window/theme.h"

namespace parrotlet::window {

class Drawing {
public:
    Drawing() = default;
    Drawing(const Plot& plot, QSize size, const QFont& font, std::optional<Range> zoom = {});

    void paint(QPainter& painter, const Colours& colours) const;
    /// A line at `x`, and a box with each curve's value nearest to it.
    void paint_reading(QPainter& painter, const Colours& colours, double x) const;
    /// The same in words.
    [[nodiscard]] QString reading(double x) const;

    /// Where the curves are.
    [[nodiscard]] QRectF frame() const { return frame_; }
    [[nodiscard]] Range x_range() const { return x_; }
    [[nodiscard]] double x_at(double pixel) const { return x_.at((pixel - frame_.left()) / frame_.width()); }

private:
    struct Trace {
        Curve curve;
        std::vector<Bucket> band;
        Points course;  ///< What is drawn in place of the curve's points.
    };
    struct Value {
        const Curve* curve;
        QPointF point;
    };

    void fit_y();
    void lay_out_legend(int width);
    [[nodiscard]] QPointF place_of(QPointF point) const;
    [[nodiscard]] std::vector<Value> values_near(double x) const;
    [[nodiscard]] QString x_text(double x) const;
    void paint_axes(QPainter& painter, const Colours& colours) const;
    void paint_trace(QPainter& painter, const Colours& colours, const Trace& trace) const;

    QString x_name_;
    QFont font_;
    bool is_logarithmic_ = false;
    std::vector<Trace> traces_;
    std::vector<std::pair<size_t, QRectF>> legend_;  ///< A trace, and where its name is.
    Range x_{.high = 1}, y_{.high = 1};
    QRectF frame_;
};

/// Pictures of the whole plot, in colours for paper.
QByteArray as_svg(const Plot& plot, QSize size);
QByteArray as_png(const Plot& plot, QSize size);

}  // namespace parrotlet::window
