#include "app/window/pages/progress_page.h"

#include <QRegularExpression>

#include "app/window/strings.h"

namespace parrotlet::window {
namespace {

QFrame* tile(QLabel* value, const QString& caption, const QString& help) {
    QFrame* frame = card(column({{value}, {paragraph(caption, Look::faint)}, spring}, 2));
    frame->setToolTip("<p>" + help.toHtmlEscaped() + "</p>");
    value->setAccessibleDescription(caption);
    return frame;
}

/// To follow another sentence. `change` is that of the loss on general text, as a share.
QString verdict_on_forgetting(double change) {
    if (!std::isfinite(change)) return {};
    return ' ' + (change > 0.15
                      ? ProgressPage::tr(
                            "It is forgetting what it knew; a lower learning rate or more varied examples would help.")
                      : ProgressPage::tr("It has kept most of what it knew."));
}

}  // namespace

ProgressPage::ProgressPage()
    : chart_(new LossChart),
      validation_(label({}, Look::title)),
      speed_(label({}, Look::title)),
      passes_(label({}, Look::title)),
      forgetting_(label({}, Look::title)),
      forgetting_tile_(
          tile(forgetting_, tr("loss on general text"),
               tr("Against the model that it started from. If this rises much, it is forgetting what it knew."))),
      reading_(paragraph()),
      writing_(named(new Passages, "samples", tr("What the model writes"))) {
    validation_->setObjectName("best_validation");
    forgetting_->setObjectName("forgetting");
    reading_->setObjectName("reading");
    writing_->setPlaceholderText(tr("Samples appear here as the model learns."));
    QBoxLayout* tiles =
        row({{tile(validation_, tr("bits/byte at best"),
                   tr("How surprised the model is by text that it has never seen. Lower is better.")),
              1},
             {tile(speed_, tr("tokens a second"), tr("How fast the model has been learning, on average.")), 1},
             {tile(passes_, tr("passes"), tr("How many times the model has been through the text.")), 1},
             {forgetting_tile_, 1}},
            12);
    QBoxLayout* curves =
        column({{card(column({{label(tr("LOSS, IN BITS PER BYTE"), Look::caption)}, {chart_, 1}, {reading_}}, 4)), 1},
                {tiles}},
               12);
    setLayout(row({{curves, 3}, {card(column({{label(tr("WHAT IT WRITES"), Look::caption)}, {writing_, 1}})), 2}}, 12));
    layout()->setContentsMargins(0, 14, 0, 0);

    // Drawing takes its time from training, so it happens a few times a second at most.
    next_drawing_.setSingleShot(true);
    next_drawing_.setInterval(std::chrono::milliseconds(400));
    connect(&next_drawing_, &QTimer::timeout, this, &ProgressPage::draw);
}

void ProgressPage::show_run(const Run& run) {
    curves_ = {};
    samples_.clear();
    general_loss_.reset();
    samples_changed_ = true;
    run_ = run;
    draw();
}

void ProgressPage::add(const Run& run, const std::vector<Metric>& metrics, const std::vector<Sample>& samples) {
    const bool is_first = curves_.training().empty();
    run_ = run;
    curves_.add(metrics, run.settings.text);
    for (const Metric& metric : metrics) {
        if (metric.general_loss) general_loss_ = metric.general_loss;
    }
    for (const Sample& sample : samples) {
        while (!samples_.empty() && samples_.back().step >= sample.step) samples_.pop_back();
        samples_.push_back(sample);
        samples_changed_ = true;
    }
    if (is_first || run.status != RunStatus::training) {
        draw();
    } else if (!next_drawing_.isActive()) {
        next_drawing_.start();
    }
}

void ProgressPage::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    draw();
}

void ProgressPage::draw() {
    if (!isVisible()) return;
    const auto step = static_cast<double>(run_.now.step);
    const Schedule& plan = run_.schedule;
    // Where a timed run will end is a guess, which would make the axis restless.
    chart_->plot(curves_,
                 plan.is_timed() || run_.status != RunStatus::training ? step : static_cast<double>(plan.end.step));
    const QString none = "–";
    const std::optional<QPointF> best = curves_.best();
    validation_->setText(best ? decimal(best->y(), 2) : none);
    speed_->setText(step > 0 ? compact(step * static_cast<double>(run_.settings.tokens_per_step()) / run_.now.seconds)
                             : none);
    const double passes = run_.settings.passes_after(run_.now.step);
    passes_->setText(step > 0 ? decimal(passes, passes < 1 ? 2 : 1) : none);
    const double before = run_.settings.origin.general_loss;
    const double change = general_loss_ && before > 0 ? *general_loss_ / before - 1 : NAN;
    forgetting_->setText(
        std::isfinite(change) ? tr("%1%2%").arg(change < 0 ? "−" : "+", decimal(100 * std::abs(change), 0)) : none);
    forgetting_tile_->setVisible(run_.settings.is_fine_tuning());
    reading_->setText(reading() + verdict_on_forgetting(change));
    if (std::exchange(samples_changed_, false)) writing_->set_passages(passages());
}

/// The newest comes first, and next to it what a fine-tuned model wrote before.
std::vector<Passage> ProgressPage::passages() const {
    const RunSettings& settings = run_.settings;
    std::vector<Passage> passages;
    for (const Sample& sample : samples_) {
        const bool is_before = settings.is_fine_tuning() && sample.step == 0;
        passages.push_back(
            {.caption = is_before ? tr("Before fine-tuning") : tr("Step %1").arg(whole_number(sample.step)),
             .given = to_qt(settings.sample_prompt) + (settings.converses() ? "\n" : ""),
             .written = to_qt(sample.text).remove(QRegularExpression("\\s+$"))});
    }
    std::ranges::reverse(passages);
    if (settings.is_fine_tuning() && passages.size() > 2)
        std::rotate(passages.begin() + 1, passages.end() - 1, passages.end());
    return passages;
}

QString ProgressPage::reading() const {
    if (!run_.settings.validation_judges())
        return tr("There are too few examples to judge it by, so its last checkpoint answers.");
    if (run_.ended_early()) return tr("Ended early: more passes would only memorise this text. More text would help.");
    const Trend trend = curves_.trend();
    if (trend == Trend::memorising)
        return tr("Memorising: it has got worse at text it hasn't seen. The best model is kept; more text would help.");

    if (trend == Trend::learning) return tr("Still learning: more time will help.");
    if (trend == Trend::level) return tr("Levelled off: more text will help more than more time.");
    return tr("Too early to tell: the model is tested now and then on text it hasn't seen.");
}

}  // namespace parrotlet::window
