#include "app/window/widgets/loss_chart.h"

#include <QChartView>
#include <QGraphicsLayout>
#include <QLineSeries>
#include <QScatterSeries>
#include <QValueAxis>
#include <cmath>

#include "app/window/theme.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {
namespace {

/// Widens the range to ticks at one, two or five times a power of ten.
void set_round_range(QValueAxis& axis, double low, double high) {
    const double least_tick = std::max(high - low, 0.05) / 7;
    const double power = std::pow(10, std::floor(std::log10(least_tick)));
    double tick = power;
    for (const double factor : {2, 5, 10}) {
        if (tick < least_tick) tick = power * factor;
    }
    const double first = std::floor(low / tick);
    const double last = std::max(std::ceil(high / tick), first + 1);
    const QString format = QString("%.%1f").arg(tick >= 1 ? 0 : tick >= 0.1 ? 1 : 2);
    if (axis.labelFormat() != format) axis.setLabelFormat(format);
    axis.setRange(first * tick, last * tick);
    axis.setTickCount(static_cast<int>(last - first) + 1);
}

}  // namespace

LossChart::LossChart()
    : chart_(new QChart),
      training_(new QLineSeries),
      validation_(new QLineSeries),
      best_(new QScatterSeries),
      steps_(new QValueAxis),
      loss_(new QValueAxis) {
    training_->setName(tr("training"));
    validation_->setName(tr("validation"));
    best_->setName(tr("best"));
    best_->setMarkerShape(QScatterSeries::MarkerShapeRotatedRectangle);
    best_->setMarkerSize(13);
    steps_->setTitleText(tr("step"));
    steps_->setGridLineVisible(false);
    loss_->setLineVisible(false);
    chart_->addAxis(steps_, Qt::AlignBottom);
    chart_->addAxis(loss_, Qt::AlignLeft);
    for (QXYSeries* series : std::initializer_list<QXYSeries*>{training_, validation_, best_}) {
        chart_->addSeries(series);
        series->attachAxis(steps_);
        series->attachAxis(loss_);
    }
    chart_->setBackgroundVisible(false);
    chart_->setMargins({0, 0, 4, 0});
    chart_->layout()->setContentsMargins(0, 0, 0, 0);
    chart_->legend()->setMarkerShape(QLegend::MarkerShapeFromSeries);
    chart_->legend()->setContentsMargins(0, 0, 0, 0);

    auto* view = named(new QChartView(chart_), "loss_chart", tr("Chart of the loss at each step"));
    view->setRenderHint(QPainter::Antialiasing);
    view->setFocusPolicy(Qt::NoFocus);
    setLayout(column({{view}}));
    apply_colours();
}

void LossChart::plot(const LossCurves& curves, double last_step) {
    const Points training = reduce(curves.training(), std::max(width() / 3, 50));
    double low = training.empty() ? 0 : INFINITY;
    double high = training.empty() ? 5 : 0;
    for (const QPointF& point : training + curves.validation()) {
        low = std::min(low, point.y());
        high = std::max(high, point.y());
    }
    set_round_range(*steps_, 0, std::max(last_step, 5.0));
    set_round_range(*loss_, low, high);
    training_->replace(training);
    validation_->replace(curves.validation());
    const std::optional<QPointF> best = curves.best();
    best_->replace(best ? Points{*best} : Points{});
}

void LossChart::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange || event->type() == QEvent::StyleChange) apply_colours();
    QWidget::changeEvent(event);
}

void LossChart::apply_colours() {
    const Colours& c = colours();
    training_->setPen(QPen(c.training, 1));  // Qt draws a wider jagged line many times more slowly.
    validation_->setPen(QPen(c.validation, 2.2));
    best_->setColor(c.validation);
    best_->setBorderColor(c.card);
    chart_->legend()->setLabelColor(c.faint_text);
    chart_->legend()->setFont(font());
    for (QValueAxis* axis : {steps_, loss_}) {
        axis->setLabelsColor(c.faint_text);
        axis->setLabelsFont(font());
        axis->setTitleBrush(c.faint_text);
        axis->setTitleFont(font());
        axis->setLinePenColor(c.border);
        axis->setGridLineColor(c.border);
    }
}

}  // namespace parrotlet::window
