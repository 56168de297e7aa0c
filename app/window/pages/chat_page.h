// Talks to a model, also while it trains, and keeps the conversations.
#pragma once

#include <QComboBox>
#include <QPlainTextEdit>

#include "app/window/engine_bridge.h"
#include "app/window/widgets/parts.h"
#include "app/window/widgets/passages.h"

namespace parrotlet::window {

class ChatPage : public QWidget {
    Q_OBJECT

public:
    explicit ChatPage(EngineBridge& engine);

    /// Opens the latest of its conversations. One that does not converse continues what is typed.
    void show_speaker(Speaker speaker, bool converses);
    /// As the engine names the model, which can change.
    void set_name(const std::string& name) { name_ = name; }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    QWidget* make_sampling_settings();
    void show_conversations(std::vector<Conversation> conversations);
    [[nodiscard]] QString shown(const QString& message) const;
    void list_conversations(std::int64_t chosen);
    [[nodiscard]] Conversation current() const;
    void show_current();
    void delete_current();
    void send();
    void store(const std::string& message, const event::Replied& replied);
    void show_speed(const ReplySpeed& speed);
    void update_controls();

    EngineBridge& engine_;
    LatestJob replying_;
    LatestJob loading_;
    std::string name_;
    bool converses_ = false;
    Sampling sampling_{.tokens = 80};
    std::map<std::int64_t, Conversation> conversations_;

    QComboBox* list_;
    QPushButton* new_;
    QPushButton* delete_;
    Passages* transcript_;
    ErrorNotice* error_;
    QPlainTextEdit* composer_;
    QPushButton* send_;
    QLabel* source_;
    QLabel* speed_;
};

}  // namespace parrotlet::window
