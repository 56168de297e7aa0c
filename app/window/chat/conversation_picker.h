// One model's saved conversations: to search, choose, rename, export and delete.
#pragma once

#include <QComboBox>
#include <QLineEdit>
#include <QPushButton>

#include "app/window/engine_bridge.h"

namespace parrotlet::window {

class ConversationPicker : public QWidget {
    Q_OBJECT

public:
    explicit ConversationPicker(EngineBridge& engine);

    /// Chooses its latest conversation, once they have loaded.
    void show_speaker(Speaker speaker);
    /// Takes one that has just been stored.
    void note(const Conversation& conversation, bool is_current);

Q_SIGNALS:
    /// With an id of zero, one that has not begun.
    void chosen(const Conversation& conversation);
    void failed(const std::string& error);

private:
    void choose(std::int64_t id);
    void list();
    void search();
    void rename();
    void export_as_markdown();
    void remove();

    EngineBridge& engine_;
    LatestJob loading_;
    std::map<std::int64_t, Conversation, std::greater<>> conversations_;
    std::int64_t current_ = 0;

    QComboBox* list_;
    QLineEdit* search_;
    QPushButton* new_;
    QPushButton* more_;
};

}  // namespace parrotlet::window
