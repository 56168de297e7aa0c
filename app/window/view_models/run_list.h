// The library's runs, newest first, kept up to date with this window's training and with other processes.
#pragma once

#include <QAbstractListModel>
#include <QTimer>

#include "app/window/engine_bridge.h"

namespace parrotlet::window {

class RunList : public QAbstractListModel {
    Q_OBJECT

public:
    explicit RunList(EngineBridge& engine);

    [[nodiscard]] int rowCount(const QModelIndex& parent = {}) const override;
    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;

    [[nodiscard]] const Run& run_at(const QModelIndex& index) const {
        return runs_.at(static_cast<size_t>(index.row()));
    }
    /// Invalid if there is no such run.
    [[nodiscard]] QModelIndex index_of(RunId run) const;
    /// `wanted`, with a number after it if a run has that name.
    [[nodiscard]] QString free_name(const QString& wanted) const;

    void refresh();
    /// Adds the run, or replaces what is known of it.
    void update(const Run& run);

Q_SIGNALS:
    void refreshed();
    void failed(const std::string& error);

private:
    void replace(const std::vector<Run>& runs);

    LatestJob listing_;
    QTimer poll_;
    std::vector<Run> runs_;
};

}  // namespace parrotlet::window
