#include "app/window/charts/chart_panel.h"

#include <QMenu>

#include "app/window/dialogs/saving.h"

namespace parrotlet::window {

ChartPanel::ChartPanel()
    : chart_(named(new Chart, "chart", tr("Chart. The arrow keys read it, and plus and minus zoom."))),
      measure_(named(new QComboBox, "measure", tr("What the chart shows"))),
      layer_(named(new QComboBox, "load_layer", tr("Whose experts"))),
      axis_(named(new QComboBox, "axis", tr("The chart's x axis"))),
      logarithmic_(button("logarithmic", tr("Log"))),
      smoothing_(named(new QSlider(Qt::Horizontal), "smoothing", tr("Smoothing"))),
      error_(new ErrorNotice("chart_error")) {
    for (int measure = 0; measure <= static_cast<int>(Measure::expert_loads); ++measure)
        measure_->addItem(name_of(static_cast<Measure>(measure)));
    axis_->addItems({tr("By step"), tr("By tokens"), tr("By time")});
    logarithmic_->setCheckable(true);
    explain(logarithmic_, tr("A logarithmic scale, on which equal heights are equal ratios."));
    smoothing_->setRange(0, 100);
    smoothing_->setValue(static_cast<int>(100 * PlotChoice().smoothing));
    smoothing_->setMaximumWidth(120);
    QPushButton* save = button("save_chart", tr("Save"));
    save->setMenu(make_save_menu());
    QPushButton* whole = button("whole_chart", tr("Show all"));
    QLabel* hint = label(tr("Drag to zoom"), Look::faint);
    setLayout(column({{row({{measure_}, {layer_}, spring, {save}})},
                      {chart_, 1},
                      {error_},
                      {row({{axis_},
                            {logarithmic_},
                            {label(tr("Smooth"), Look::faint)},
                            {smoothing_, 2},
                            spring,
                            {hint},
                            {whole}})}}));
    whole->hide();

    connect(chart_, &Chart::zoom_changed, whole, &QWidget::setVisible);
    connect(chart_, &Chart::zoom_changed, hint, &QWidget::setHidden);
    connect(whole, &QPushButton::clicked, chart_, [this] { chart_->set_zoom({}); });
    for (const QComboBox* list : {measure_, layer_, axis_})
        connect(list, &QComboBox::currentIndexChanged, this, &ChartPanel::draw);
    connect(logarithmic_, &QPushButton::toggled, this, &ChartPanel::draw);
    connect(smoothing_, &QSlider::valueChanged, this, &ChartPanel::draw);
    rest_.setSingleShot(true);
    rest_.setInterval(std::chrono::milliseconds(400));
    connect(&rest_, &QTimer::timeout, this, [this] {
        if (is_stale_) draw_soon();
    });
}

QMenu* ChartPanel::make_save_menu() {
    auto* menu = new QMenu(this);
    const auto offer = [&](const QString& ending, const QString& kind, const std::function<QByteArray()>& contents) {
        menu->addAction(kind + "…", this,
                        [=, this] { error_->report(save_as(this, tr("chart") + '.' + ending, kind, contents)); })
            ->setObjectName("save_" + ending);
    };
    constexpr QSize size(900, 540);
    offer("png", tr("PNG picture"), [this, size] { return as_png(chart_->plot(), size); });
    offer("svg", tr("SVG picture"), [this, size] { return as_svg(chart_->plot(), size); });
    offer("csv", tr("CSV table"), [this] { return QByteArray::fromStdString(as_csv(chart_->plot())); });
    return menu;
}

void ChartPanel::show_runs(std::vector<const RunHistory*> runs) {
    runs_ = std::move(runs);
    const ModelConfig model = runs_.size() == 1 ? runs_.front()->run().settings.model : ModelConfig();
    constexpr int loads = static_cast<int>(Measure::expert_loads);
    offer_entry(*measure_, loads, model.has_experts());
    if (!model.has_experts() && measure_->currentIndex() == loads) measure_->setCurrentIndex(0);
    list_layers(*layer_, model.layers);
    error_->report({});
    chart_->set_zoom({});
    rest_.stop();
    draw();
}

void ChartPanel::draw_soon() {
    is_stale_ = true;
    if (rest_.isActive()) return;
    draw();
    // A run's first points are shown as soon as they come.
    if (std::ranges::any_of(runs_, &RunHistory::last_step)) rest_.start();
}

void ChartPanel::draw() {
    is_stale_ = false;
    if (!isVisible()) return;
    const PlotChoice choice{.measure = static_cast<Measure>(measure_->currentIndex()),
                            .axis = static_cast<Axis>(axis_->currentIndex()),
                            .layer = static_cast<size_t>(std::max(layer_->currentIndex(), 0)),
                            .is_logarithmic = logarithmic_->isChecked(),
                            .smoothing = smoothing_->value() / 100.0};
    layer_->setVisible(choice.measure == Measure::expert_loads);
    chart_->set_plot(plot_of(runs_, choice));
}

}  // namespace parrotlet::window
