#include "app/window/pages/progress_page.h"

#include <QRegularExpression>

#include "app/window/strings.h"

namespace parrotlet::window {
namespace {

QFrame* tile(QLabel* value, const QString& caption, const QString& help) {
    QFrame* frame = card(column({{value}, {paragraph(caption, Look::faint)}, spring}, 2));
    frame->setToolTip(tooltip_of(help));
    value->setAccessibleDescription(caption);
    return frame;
}

/// The newest comes first, and next to it what a fine-tuned model wrote before.
std::vector<Passage> passages_of(const RunHistory& history) {
    const RunSettings& settings = history.run().settings;
    std::vector<Passage> passages;
    for (const Sample& sample : history.samples()) {
        const bool is_before = settings.is_fine_tuning() && sample.step == 0;
        passages.push_back({.caption = is_before ? ProgressPage::tr("Before fine-tuning")
                                                 : ProgressPage::tr("Step %1").arg(whole_number(sample.step)),
                            .given = to_qt(settings.sample_prompt) + (settings.converses() ? "\n" : ""),
                            .written = to_qt(sample.text).remove(QRegularExpression("\\s+$"))});
    }
    std::ranges::reverse(passages);
    if (settings.is_fine_tuning() && passages.size() > 2)
        std::rotate(passages.begin() + 1, passages.end() - 1, passages.end());
    return passages;
}

}  // namespace

ProgressPage::ProgressPage(const WatchedRun& watched)
    : history_(watched.history()),
      chart_(new ChartPanel),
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
    QBoxLayout* curves = column({{card(column({{chart_, 1}, {reading_}}, 10)), 1}, {tiles}}, 12);
    setLayout(row({{curves, 3}, {card(column({{label(tr("WHAT IT WRITES"), Look::caption)}, {writing_, 1}})), 2}}, 12));
    layout()->setContentsMargins(0, 14, 0, 0);

    connect(&watched, &WatchedRun::changed, this, &ProgressPage::refresh);
}

void ProgressPage::refresh() {
    const Run& run = history_.run();
    const bool is_another = std::exchange(shown_run_, run.id) != run.id;
    is_another ? chart_->show_runs({&history_}) : chart_->draw_soon();
    const auto step = static_cast<double>(run.now.step);
    const QString none = "–";
    const std::optional<QPointF> best = history_.best();
    validation_->setText(best ? decimal(best->y(), 2) : none);
    speed_->setText(step > 0 ? compact(history_.place_of(run.now, Axis::tokens) / run.now.seconds) : none);
    const double passes = run.settings.passes_after(run.now.step);
    passes_->setText(step > 0 ? decimal(passes, passes < 1 ? 2 : 1) : none);
    const double change = history_.forgetting();
    forgetting_->setText(
        std::isfinite(change) ? tr("%1%2%").arg(change < 0 ? "−" : "+", decimal(100 * std::abs(change), 0)) : none);
    forgetting_tile_->setVisible(run.settings.is_fine_tuning());
    reading_->setText(history_.reading());

    std::vector<size_t> steps;
    for (const Sample& sample : history_.samples()) steps.push_back(sample.step);
    if (std::exchange(shown_samples_, steps) != steps || is_another) writing_->set_passages(passages_of(history_));
}

}  // namespace parrotlet::window
