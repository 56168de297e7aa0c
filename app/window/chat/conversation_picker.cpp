#include "app/window/chat/conversation_picker.h"

#include <fmt/core.h>

#include <QMenu>

#include "app/window/dialogs/questions.h"
#include "app/window/dialogs/saving.h"
#include "app/window/strings.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {
namespace {

QString title_of(const Conversation& conversation) {
    return to_qt(conversation.title.empty() ? conversation.dialogue.exchanges.front().message : conversation.title)
        .left(80)
        .simplified();
}

bool mentions(const Conversation& conversation, const QString& words) {
    const auto has_them = [&](const std::string& text) { return to_qt(text).contains(words, Qt::CaseInsensitive); };
    return has_them(conversation.title) ||
           std::ranges::any_of(conversation.dialogue.exchanges, [&](const Exchange& exchange) {
               return has_them(exchange.message) || has_them(exchange.reply);
           });
}

/// Each text is fenced, so that it stays text in whatever shows the file.
std::string markdown_of(const Dialogue& dialogue) {
    std::string all;
    const auto add = [&](const QString& heading, const std::string& text) {
        size_t longest = 2;
        for (size_t run = 0; const char byte : text) longest = std::max(longest, run = byte == '`' ? run + 1 : 0);
        all += fmt::format("## {0}\n\n{1}\n{2}\n{1}\n\n", heading.toStdString(), std::string(longest + 1, '`'), text);
    };
    if (!dialogue.system_prompt.empty()) add(ConversationPicker::tr("System prompt"), dialogue.system_prompt);
    for (const Exchange& exchange : dialogue.exchanges) {
        add(ConversationPicker::tr("You"), exchange.message);
        add(ConversationPicker::tr("The model"), exchange.reply);
    }
    return all;
}

}  // namespace

ConversationPicker::ConversationPicker(EngineBridge& engine)
    : engine_(engine),
      loading_(engine, this),
      list_(named(new QComboBox, "conversations", tr("Conversation"))),
      search_(named(new QLineEdit, "search_conversations", tr("Search the conversations"))),
      new_(button("new_conversation", tr("&New"))),
      more_(named(button("", "···"), "conversation_actions", tr("More actions for this conversation"))) {
    list_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    list_->setPlaceholderText(tr("No conversation has that"));
    search_->setPlaceholderText(tr("Search"));
    search_->setClearButtonEnabled(true);
    auto* menu = new QMenu(more_);
    menu->addAction(tr("&Rename…"), this, &ConversationPicker::rename)->setObjectName("rename_conversation");
    menu->addAction(tr("&Export…"), this, &ConversationPicker::export_as_markdown)
        ->setObjectName("export_conversation");
    menu->addAction(tr("&Delete…"), this, &ConversationPicker::remove)->setObjectName("delete_conversation");
    more_->setMenu(menu);
    setLayout(row({{list_, 3}, {search_, 1}, {new_}, {more_}}));
    layout()->setContentsMargins(0, 0, 0, 0);

    connect(list_, &QComboBox::activated, this, [this] { choose(list_->currentData().toLongLong()); });
    connect(search_, &QLineEdit::textEdited, this, &ConversationPicker::search);
    connect(new_, &QPushButton::clicked, this, [this] {
        search_->clear();
        choose(0);
    });
}

void ConversationPicker::show_speaker(Speaker speaker) {
    conversations_.clear();
    search_->clear();
    current_ = 0;
    list();
    loading_.post(request::LoadConversations{speaker}, on_events([this](const event::ConversationsLoaded& loaded) {
                      for (const Conversation& conversation : loaded.conversations)
                          conversations_[conversation.id] = conversation;
                      if (isEnabled()) choose(conversations_.empty() ? 0 : conversations_.begin()->first);
                  }));
}

void ConversationPicker::note(const Conversation& conversation, bool is_current) {
    const auto [entry, is_new] = conversations_.emplace(conversation.id, conversation);
    entry->second.dialogue = conversation.dialogue;
    if (is_current) current_ = conversation.id;
    search_->clear();
    list();
}

void ConversationPicker::choose(std::int64_t id) {
    current_ = id;
    list();
    Q_EMIT chosen(id == 0 ? Conversation() : conversations_.at(id));
}

void ConversationPicker::list() {
    list_->clear();
    if (current_ == 0 && search_->text().isEmpty()) list_->addItem(tr("New conversation"), qlonglong{0});
    for (const auto& [id, conversation] : conversations_) {
        if (mentions(conversation, search_->text())) list_->addItem(title_of(conversation), qlonglong{id});
    }
    list_->setCurrentIndex(list_->findData(qlonglong{current_}));
    new_->setEnabled(current_ != 0);
    more_->setEnabled(current_ != 0);
}

void ConversationPicker::search() {
    list();
    if (list_->currentIndex() < 0 && list_->count() > 0) choose(list_->itemData(0).toLongLong());
}

void ConversationPicker::rename() {
    const std::int64_t id = current_;
    const auto title = ask_for_text(this, tr("The conversation's new name:"), title_of(conversations_.at(id)));
    if (!title) return;
    const request::RenameConversation request{.conversation = id, .title = title->toStdString()};
    engine_.post(request, this, on_events([this, request](const event::Ended& ended) {
                     if (ended.error.empty() && conversations_.contains(request.conversation))
                         conversations_[request.conversation].title = request.title;
                     list();
                     Q_EMIT failed(ended.error);
                 }));
}

void ConversationPicker::export_as_markdown() {
    const std::string text = markdown_of(conversations_.at(current_).dialogue);
    Q_EMIT failed(
        save_as(this, tr("conversation.md"), tr("Markdown"), [&] { return QByteArray::fromStdString(text); }));
}

void ConversationPicker::remove() {
    const std::int64_t id = current_;
    if (!confirm_deletion(this, tr("Delete this conversation?"), tr("It cannot be brought back."))) return;
    engine_.post(request::DeleteConversation{id}, this, on_events([this, id](const event::Ended& ended) {
                     if (ended.error.empty() && conversations_.erase(id) != 0) choose(0);
                     Q_EMIT failed(ended.error);
                 }));
}

}  // namespace parrotlet::window
