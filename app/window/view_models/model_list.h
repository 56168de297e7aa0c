// The models that were downloaded or opened.
#pragma once

#include "app/window/engine_bridge.h"
#include "app/window/view_models/record_list.h"

namespace parrotlet::window {

class ModelList : public RecordList<ImportedModel> {
    Q_OBJECT

public:
    explicit ModelList(EngineBridge& engine) : listing_(engine, this) {}

    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;

    void refresh();

Q_SIGNALS:
    void refreshed();

private:
    [[nodiscard]] bool differs(const ImportedModel& known, const ImportedModel& latest) const override {
        return known != latest;
    }

    LatestJob listing_;
};

}  // namespace parrotlet::window
