// The library's runs, newest first, kept up to date with this window's training and with other processes.
#pragma once

#include <QTimer>

#include "app/window/engine_bridge.h"
#include "app/window/view_models/record_list.h"

namespace parrotlet::window {

class RunList : public RecordList<Run> {
    Q_OBJECT

public:
    explicit RunList(EngineBridge& engine);

    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;

    /// `wanted`, with a number after it if a run has that name.
    [[nodiscard]] QString free_name(const QString& wanted) const;

    void refresh();

Q_SIGNALS:
    void refreshed();
    void failed(const std::string& error);

private:
    [[nodiscard]] bool differs(const Run& known, const Run& latest) const override;

    LatestJob listing_;
    QTimer poll_;
};

}  // namespace parrotlet::window
