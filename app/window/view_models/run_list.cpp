#include "app/window/view_models/run_list.h"

#include "app/window/strings.h"

namespace parrotlet::window {

RunList::RunList(EngineBridge& engine, const Training& training) : training_(training), listing_(engine, this) {
    connect(&poll_, &QTimer::timeout, this, [this] {
        if (!listing_.is_running()) refresh();
    });
    poll_.start(std::chrono::seconds(1));
    refresh();
}

QVariant RunList::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const Run& run = at(index);
    if (role == Qt::DisplayRole) return to_qt(run.name);
    if (role == busy_role) return run.status == RunStatus::training;
    if (role != Qt::AccessibleDescriptionRole) return {};
    if (run.status == RunStatus::finished)
        return run.best_bits_per_byte ? tr("%1 bits/byte").arg(decimal(*run.best_bits_per_byte, 2))
                                      : status_text(run.status);
    return tr("%1 · %2%").arg(status_text(run.status), decimal(std::floor(run.progress * 100), 0));
}

QString RunList::free_name(const QString& wanted) const {
    QString name = wanted;
    for (int number = 2;
         std::ranges::count(records(), name.toStdString(), &Run::name) != 0 || training_.is_queued(name.toStdString());
         ++number)
        name = wanted + ' ' + QString::number(number);
    return name;
}

void RunList::refresh() {
    listing_.post(request::ListRuns{}, on_events(
                                           [this](const event::RunsListed& listed) {
                                               replace(listed.runs);
                                               Q_EMIT refreshed();
                                           },
                                           [this](const event::Ended& ended) {
                                               if (!ended.error.empty()) Q_EMIT failed(ended.error);
                                           }));
}

bool RunList::differs(const Run& known, const Run& latest) const {
    return known.name != latest.name || known.status != latest.status || known.now.step != latest.now.step ||
           known.best_bits_per_byte != latest.best_bits_per_byte;
}

}  // namespace parrotlet::window
