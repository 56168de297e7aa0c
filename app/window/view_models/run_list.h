// The library's runs, newest first, kept up to date with this window's training and with other processes.
#pragma once

#include <QTimer>

#include "app/window/view_models/record_list.h"
#include "app/window/view_models/training.h"

namespace parrotlet::window {

class RunList : public RecordList<Run> {
    Q_OBJECT

public:
    RunList(EngineBridge& engine, const Training& training);

    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;

    /// `wanted`, with a number after it if a run has that name, or one in the queue.
    [[nodiscard]] QString free_name(const QString& wanted) const;

    void refresh();

Q_SIGNALS:
    void refreshed();
    void failed(const std::string& error);

private:
    [[nodiscard]] bool differs(const Run& known, const Run& latest) const override;
    void look_up_inheritance(const Run& fork);

    EngineBridge& engine_;
    const Training& training_;
    LatestJob listing_;
    QTimer poll_;
    /// Of each fork, the loss of the checkpoint that it started from, if it still has that.
    std::map<RunId, std::optional<double>> inherited_;
};

}  // namespace parrotlet::window
