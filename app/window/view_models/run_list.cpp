#include "app/window/view_models/run_list.h"

#include <set>

#include "app/window/strings.h"

namespace parrotlet::window {

RunList::RunList(EngineBridge& engine) : listing_(engine, this) {
    connect(&poll_, &QTimer::timeout, this, [this] {
        if (!listing_.is_running()) refresh();
    });
    poll_.start(std::chrono::seconds(2));
    refresh();
}

int RunList::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(runs_.size());
}

QVariant RunList::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const Run& run = run_at(index);
    if (role == Qt::DisplayRole) return to_qt(run.name);
    if (role != Qt::AccessibleDescriptionRole) return {};
    if (run.status == RunStatus::finished && run.best_bits_per_byte)
        return tr("%1 bits/byte").arg(decimal(*run.best_bits_per_byte, 2));
    return tr("%1 · %2%").arg(status_text(run.status), decimal(std::floor(run.progress * 100), 0));
}

QModelIndex RunList::index_of(RunId run) const {
    return index(static_cast<int>(std::ranges::find(runs_, run, &Run::id) - runs_.begin()));
}

QString RunList::free_name(const QString& wanted) const {
    QString name = wanted;
    for (int number = 2; std::ranges::count(runs_, name.toStdString(), &Run::name) != 0; ++number)
        name = wanted + ' ' + QString::number(number);
    return name;
}

void RunList::refresh() {
    listing_.post(request::ListRuns{}, on_events([this](const event::RunsListed& listed) { replace(listed.runs); },
                                                 [this](const event::Ended& ended) {
                                                     if (!ended.error.empty()) Q_EMIT failed(ended.error);
                                                 }));
}

void RunList::update(const Run& run) {
    const auto place = std::ranges::lower_bound(runs_, run.id, std::greater(), &Run::id);
    const auto row = static_cast<int>(place - runs_.begin());
    if (place == runs_.end() || place->id != run.id) {
        beginInsertRows({}, row, row);
        runs_.insert(place, run);
        endInsertRows();
    } else if (place->name != run.name || place->status != run.status || place->now.step != run.now.step) {
        *place = run;
        Q_EMIT dataChanged(index(row), index(row));
    }
}

/// Row by row, so that views keep their selection.
void RunList::replace(const std::vector<Run>& runs) {
    std::set<RunId> ids;
    for (const Run& run : runs) ids.insert(run.id);
    for (int row = rowCount() - 1; row >= 0; --row) {
        if (ids.contains(run_at(index(row)).id)) continue;
        beginRemoveRows({}, row, row);
        runs_.erase(runs_.begin() + row);
        endRemoveRows();
    }
    for (const Run& run : runs) update(run);
    Q_EMIT refreshed();
}

}  // namespace parrotlet::window
