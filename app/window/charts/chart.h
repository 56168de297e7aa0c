// A plot on the screen, which the mouse and the keys read and zoom.
#pragma once

#include <QWidget>

#include "app/window/charts/drawing.h"

namespace parrotlet::window {

class Chart : public QWidget {
    Q_OBJECT

public:
    Chart();

    /// Any zoom stays, unless the x axis is another.
    void set_plot(Plot plot);
    [[nodiscard]] const Plot& plot() const { return plot_; }
    /// Empty shows it all.
    void set_zoom(std::optional<Range> zoom);

Q_SIGNALS:
    void zoom_changed(bool is_zoomed);

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* /*event*/) override { lay_out(); }
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* /*event*/) override { set_zoom({}); }
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void leaveEvent(QEvent* /*event*/) override { read_at({}); }
    void focusOutEvent(QFocusEvent* /*event*/) override { read_at({}); }

private:
    void lay_out();
    void read_at(std::optional<double> x);
    void zoom_by(double factor);

    Plot plot_;
    Drawing drawing_;
    std::optional<Range> zoom_;
    Range whole_;
    std::optional<double> reading_;     ///< On the x axis.
    std::optional<double> drag_start_;  ///< Likewise.
};

}  // namespace parrotlet::window
