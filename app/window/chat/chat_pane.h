// One model's side of a chat: its conversation, which of its checkpoints answers, and how fast.
#pragma once

#include <QSlider>
#include <QTimer>

#include "app/window/chat/chat_settings.h"
#include "app/window/chat/transcript.h"
#include "app/window/engine_bridge.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {

struct Partner {
    Speaker speaker;
    std::string name;  ///< As the engine knows it.
    bool converses = false;
};

inline Partner partner_for(const Run& run) {
    return {.speaker = {.run = run.id},
            .name = run.name,
            .converses = run.settings.converses() || run.settings.origin.converses};
}

inline Partner partner_for(const ImportedModel& model) {
    return {.speaker = {.model = model.id}, .name = model.path.string(), .converses = model.converses};
}

class ChatPane : public QWidget {
    Q_OBJECT

public:
    /// `seat` is as in ModelChoice.
    ChatPane(EngineBridge& engine, const ChatSettings& settings, size_t seat);

    [[nodiscard]] const Partner& partner() const { return partner_; }
    void show_partner(const Partner& partner);
    void set_name(const std::string& name) { partner_.name = name; }
    /// Brings the slider up to date.
    void list_checkpoints();

    [[nodiscard]] const Conversation& conversation() const { return conversation_; }
    /// A reply that is under way is stored as far as it has come.
    void show_conversation(const Conversation& conversation);
    void set_lens(Lens lens);

    /// Has the message answered as that exchange. Before the last, it starts a branch, and the conversation stays as it
    /// was.
    void ask(size_t index, const std::string& message, const Tokens& beginning = {});
    void stop() { replying_.interrupt(Interruption::stop); }
    [[nodiscard]] bool is_replying() const { return replying_.is_running(); }
    void report(const std::string& error) { error_->report(error); }

Q_SIGNALS:
    void reply_began(const QString& message);
    void stored();
    void state_changed();
    void edit_wanted(size_t index);

private:
    [[nodiscard]] ModelChoice model() const;
    void name_checkpoint();
    void begin_reply(size_t index, const std::string& message, const event::ModelOpened& opened);
    void show_new_text();
    void show_speed(const ReplySpeed& speed);
    void examine(size_t index);

    const ChatSettings& settings_;
    size_t seat_;
    LatestJob replying_, examining_, listing_;
    Partner partner_;
    Conversation conversation_;
    std::vector<size_t> steps_;  ///< Of the checkpoints. The slider's last place is past them, and the usual choice.
    std::string new_text_;       ///< Of the reply, and not yet shown.
    QTimer showing_;

    Transcript* transcript_;
    ErrorNotice* error_;
    QSlider* slider_;
    QLabel* source_;
    QLabel* speed_;
};

}  // namespace parrotlet::window
