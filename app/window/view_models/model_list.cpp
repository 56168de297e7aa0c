#include "app/window/view_models/model_list.h"

#include "app/window/strings.h"

namespace parrotlet::window {

QVariant ModelList::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const ImportedModel& model = at(index);
    if (role == Qt::DisplayRole) return without_owner(model.name);
    if (role == Qt::AccessibleDescriptionRole)
        return tr("%1 parameters · %2").arg(compact(model.parameters), to_qt(model.type));
    return {};
}

void ModelList::refresh() {
    listing_.post(request::ListModels{}, on_events([this](const event::ModelsListed& listed) {
                      replace(listed.models);
                      Q_EMIT refreshed();
                  }));
}

}  // namespace parrotlet::window
