// Talks to a model, also while it trains, or to two side by side.
#pragma once

#include "app/window/chat/chat_pane.h"
#include "app/window/chat/conversation_picker.h"

namespace parrotlet::window {

class ChatPage : public QWidget {
    Q_OBJECT

public:
    explicit ChatPage(EngineBridge& engine);

    /// Opens the latest of its conversations.
    void show_partner(const Partner& partner);
    /// As the engine names the model, which can change.
    void set_name(const std::string& name) { first_->set_name(name); }

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void showEvent(QShowEvent* event) override;

private:
    void list_rivals();
    void show_rival();
    void show_conversation(const Conversation& conversation);
    void edit(std::optional<size_t> index, const QString& message = {});
    void send();
    void stop();
    void update_controls();
    [[nodiscard]] bool is_replying() const { return first_->is_replying() || second_->is_replying(); }
    [[nodiscard]] Lens lens() const { return static_cast<Lens>(lens_->currentIndex()); }

    LatestJob listing_runs_, listing_models_;
    std::vector<Partner> rivals_;    ///< Those that can answer beside the first.
    std::optional<size_t> editing_;  ///< The exchange whose message is in the composer.
    QString draft_;                  ///< What was there before.

    ConversationPicker* conversations_;
    ChatSettings* settings_;
    ChatPane* first_;
    ChatPane* second_;
    QComboBox* lens_;
    QComboBox* rival_;
    QLabel* hint_;
    QPlainTextEdit* composer_;
    QPushButton* send_;
};

}  // namespace parrotlet::window
