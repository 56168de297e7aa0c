#include "app/window/pages/comparison_page.h"

#include <QHeaderView>
#include <QHideEvent>

#include "app/window/strings.h"
#include "app/window/view_models/run_facts.h"

namespace parrotlet::window {

ComparisonPage::ComparisonPage(EngineBridge& engine, const RunList& runs, const Training& training)
    : engine_(engine),
      runs_(runs),
      training_(training),
      title_(label({}, Look::title)),
      verdict_(named(paragraph(), "verdict", {})),
      error_(new ErrorNotice("comparison_error")),
      chart_(new ChartPanel),
      table_(named(new Grid, "differences", tr("Results, and the settings that differ"))) {
    setWindowTitle(tr("Comparison"));
    table_->horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
    table_->horizontalHeader()->setMinimumSectionSize(130);
    table_->horizontalHeader()->setTextElideMode(Qt::ElideMiddle);
    table_->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 8);
    set_page_layout(
        this,
        column({{title_},
                {verdict_},
                {error_},
                {card(column({{chart_}})), 5},
                {card(column({{label(tr("RESULTS, AND THE SETTINGS THAT DIFFER"), Look::caption)}, {table_}}, 2)), 3}},
               10));
}

void ComparisonPage::show_runs(const std::vector<RunId>& ids) {
    constexpr size_t most = std::tuple_size_v<decltype(Colours::series)>;
    const auto is_dropped = [&](const auto& watched) { return std::ranges::count(ids, watched->run().id) == 0; };
    chart_->show_runs({});
    std::erase_if(watched_, is_dropped);
    for (const RunId id : ids) {
        if (watched_.size() == most ||
            std::ranges::count(watched_, id, [](const auto& each) { return each->run().id; }) != 0)
            continue;
        WatchedRun& watched = *watched_.emplace_back(std::make_unique<WatchedRun>(engine_, runs_, training_));
        watched.watch(runs_.at(runs_.index_of(id)));
        connect(&watched, &WatchedRun::changed, this, &ComparisonPage::refresh);
        connect(&watched, &WatchedRun::failed, error_, &ErrorNotice::report);
    }
    title_->setText(ids.size() > most ? tr("%1 of the %2 runs compared").arg(most).arg(ids.size())
                                      : tr("%1 runs compared").arg(ids.size()));
    error_->report({});
    chart_->show_runs(histories());
    refresh();
}

void ComparisonPage::hideEvent(QHideEvent* event) {
    if (!event->spontaneous()) show_runs({});
}

std::vector<const RunHistory*> ComparisonPage::histories() const {
    std::vector<const RunHistory*> all;
    for (const auto& watched : watched_) all.push_back(&watched->history());
    return all;
}

void ComparisonPage::refresh() {
    const std::vector<const RunHistory*> runs = histories();
    chart_->draw_soon();
    verdict_->setText(verdict_on(runs));
    FactRows rows = results_side_by_side(runs);
    std::ranges::move(settings_that_differ(runs), std::back_inserter(rows));
    GridContents contents{.cell = [rows](size_t row, size_t run) {
        const QString value = rows[row][static_cast<qsizetype>(run) + 1];
        return Cell{
            .text = value, .help = value, .colour = colours().of_series(run), .strength = row == 0 ? 0.3 : 0.08};
    }};
    for (const QStringList& row : rows) contents.rows << row.front();
    for (const RunHistory* history : runs) contents.columns << to_qt(history->run().name);
    table_->set_contents(std::move(contents));
}

}  // namespace parrotlet::window
