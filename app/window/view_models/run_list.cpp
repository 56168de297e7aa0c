#include "app/window/view_models/run_list.h"

#include "app/window/strings.h"

namespace parrotlet::window {

RunList::RunList(EngineBridge& engine, const Training& training)
    : engine_(engine), training_(training), listing_(engine, this) {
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
    if (run.status != RunStatus::finished)
        return tr("%1 · %2%").arg(status_text(run.status), decimal(std::floor(run.progress * 100), 0));
    if (!run.best_bits_per_byte) return status_text(run.status);
    const bool is_inherited = inherited_.contains(run.id) && inherited_.at(run.id) == run.best_bits_per_byte;
    return (is_inherited ? tr("%1 bits/byte, inherited") : tr("%1 bits/byte")).arg(decimal(*run.best_bits_per_byte, 2));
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
    const auto on_list = [this](const event::RunsListed& listed) {
        replace(listed.runs);
        for (const Run& run : listed.runs) {
            if (!run.source.parent.empty() && !inherited_.contains(run.id)) look_up_inheritance(run);
        }
        Q_EMIT refreshed();
    };
    listing_.post(request::ListRuns{}, on_events(on_list, [this](const event::Ended& ended) {
                      if (!ended.error.empty()) Q_EMIT failed(ended.error);
                  }));
}

void RunList::look_up_inheritance(const Run& fork) {
    inherited_[fork.id] = std::nullopt;
    const auto note = [this, id = fork.id, start = fork.source.forked_at.step](const event::CheckpointsListed& listed) {
        for (const Checkpoint& checkpoint : listed.checkpoints) {
            if (checkpoint.at.step == start) inherited_[id] = checkpoint.bits_per_byte;
        }
        if (const QModelIndex row = index_of(id); row.isValid()) Q_EMIT dataChanged(row, row);
    };
    engine_.post(request::ListCheckpoints{fork.name}, this, on_events(note));
}

bool RunList::differs(const Run& known, const Run& latest) const {
    return known.name != latest.name || known.status != latest.status || known.now.step != latest.now.step ||
           known.best_bits_per_byte != latest.best_bits_per_byte;
}

}  // namespace parrotlet::window
