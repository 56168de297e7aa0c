#include "app/window/charts/chart.h"

#include <QKeyEvent>
#include <cmath>

namespace parrotlet::window {

Chart::Chart() {
    setMouseTracking(true);
    setFocusPolicy(Qt::StrongFocus);
    setCursor(Qt::CrossCursor);
    setMinimumSize(240, 170);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
}

void Chart::set_plot(Plot plot) {
    const bool has_same_axis = plot.x_name == plot_.x_name;
    plot_ = std::move(plot);
    set_zoom(has_same_axis ? zoom_ : std::nullopt);
}

void Chart::set_zoom(std::optional<Range> zoom) {
    zoom_ = zoom;
    lay_out();
    Q_EMIT zoom_changed(zoom_.has_value());
}

void Chart::lay_out() {
    drawing_ = Drawing(plot_, size(), font(), zoom_);
    whole_ = zoom_ ? Range{0, std::max(whole_.high, zoom_->high)} : drawing_.x_range();
    update();
}

void Chart::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    if (std::ranges::all_of(plot_.curves, [](const Curve& curve) { return curve.points.empty(); })) {
        painter.setPen(colours().faint_text);
        painter.drawText(rect(), Qt::AlignCenter, tr("The curves appear after the first steps."));
        return;
    }
    drawing_.paint(painter, colours());
    const QRectF frame = drawing_.frame();
    if (drag_start_ && reading_) {
        const auto pixel = [&](double x) { return frame.left() + drawing_.x_range().share_of(x) * frame.width(); };
        QColor veil = colours().accent;
        veil.setAlpha(45);
        painter.fillRect(
            QRectF(QPointF(pixel(*drag_start_), frame.top()), QPointF(pixel(*reading_), frame.bottom())).normalized(),
            veil);
    } else if (reading_) {
        drawing_.paint_reading(painter, colours(), *reading_);
    }
}

void Chart::read_at(std::optional<double> x) {
    const Range range = drawing_.x_range();
    reading_ = x ? std::optional(std::clamp(*x, range.low, range.high)) : std::nullopt;
    setAccessibleDescription(reading_ ? drawing_.reading(*reading_) : QString());
    update();
}

void Chart::mousePressEvent(QMouseEvent* event) {
    read_at(drawing_.x_at(event->position().x()));
    if (event->button() == Qt::LeftButton) drag_start_ = reading_;
}

void Chart::mouseMoveEvent(QMouseEvent* event) {
    read_at(drawing_.x_at(event->position().x()));
}

void Chart::mouseReleaseEvent(QMouseEvent* event) {
    read_at(drawing_.x_at(event->position().x()));
    const double start = std::exchange(drag_start_, std::nullopt).value_or(*reading_);
    const Range chosen{std::min(start, *reading_), std::max(start, *reading_)};
    if (chosen.size() > std::max(drawing_.x_range().size() / 50, whole_.size() / 1e6)) set_zoom(chosen);
}

/// About the place that is being read, which stays where it is.
void Chart::zoom_by(double factor) {
    const Range now = drawing_.x_range();
    const double centre = reading_.value_or(now.at(0.5));
    const double size = std::max(now.size() * factor, whole_.size() / 1e6);
    const double low = std::max(std::min(centre - now.share_of(centre) * size, whole_.high - size), 0.0);
    set_zoom(size < whole_.size() ? std::optional(Range{low, low + size}) : std::nullopt);
}

void Chart::wheelEvent(QWheelEvent* event) {
    read_at(drawing_.x_at(event->position().x()));
    zoom_by(std::pow(0.8, event->angleDelta().y() / 120.0));
}

void Chart::keyPressEvent(QKeyEvent* event) {
    const Range range = drawing_.x_range();
    const int key = event->key();
    if (key == Qt::Key_Left || key == Qt::Key_Right) {
        read_at(reading_.value_or(range.at(0.5)) + range.size() / (key == Qt::Key_Left ? -50 : 50));
    } else if (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus) {
        zoom_by(key == Qt::Key_Minus ? 2 : 0.5);
    } else if (key == Qt::Key_Escape || key == Qt::Key_0) {
        set_zoom({});
    } else {
        QWidget::keyPressEvent(event);
    }
}

}  // namespace parrotlet::window
