// A model that was downloaded or opened: what it is, a chat with it, a look inside, and its export.
#pragma once

#include "app/window/chat/chat_page.h"
#include "app/window/inspect/inspect_page.h"
#include "app/window/view_models/model_list.h"

namespace parrotlet::window {

class ModelPage : public QWidget {
    Q_OBJECT

public:
    ModelPage(EngineBridge& engine, ModelList& models);

    void show_model(const ImportedModel& model);
    [[nodiscard]] const ImportedModel& model() const { return model_; }

    void export_model();

Q_SIGNALS:
    void fine_tuning_wanted(const std::string& model);

private:
    void remove();

    EngineBridge& engine_;
    ModelList& models_;
    ImportedModel model_;

    QLabel* title_;
    QLabel* state_;
    ErrorNotice* error_;
    ChatPage* chat_;
    InspectPage* inspect_;
};

}  // namespace parrotlet::window
