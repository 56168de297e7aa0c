#include "app/window/pages/chat_page.h"

#include <QDoubleSpinBox>
#include <QKeyEvent>

#include "app/window/strings.h"
#include "app/window/widgets/questions.h"
#include "app/wording.h"

namespace parrotlet::window {

ChatPage::ChatPage(EngineBridge& engine)
    : engine_(engine),
      replying_(engine, this),
      loading_(engine, this),
      list_(named(new QComboBox, "conversations", tr("Conversation"))),
      new_(button("new_conversation", tr("&New"))),
      delete_(button("delete_conversation", tr("Delete…"))),
      transcript_(named(new Passages, "transcript", tr("The conversation"))),
      error_(new ErrorNotice("chat_error")),
      composer_(named(new QPlainTextEdit, "composer", tr("Your message"))),
      send_(primary_button("send", tr("Send"))),
      source_(paragraph({}, Look::faint)),
      speed_(named(label({}, Look::faint), "reply_speed", tr("Speed of the reply"))) {
    list_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    composer_->setFixedHeight(fontMetrics().height() * 2 + 26);
    composer_->setTabChangesFocus(true);
    composer_->installEventFilter(this);
    send_->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Preferred);
    QPushButton* more = button("sampling", tr("&Sampling"));
    more->setCheckable(true);
    QWidget* settings = make_sampling_settings();
    setLayout(column({{row({{list_, 1}, {new_}, {delete_}, {more}})},
                      {settings},
                      {card(column({{transcript_}})), 1},
                      {error_},
                      {row({{composer_, 1}, {send_}})},
                      {row({{source_, 1}, {speed_}})}},
                     10));
    layout()->setContentsMargins(0, 14, 0, 0);
    settings->hide();
    setFocusProxy(composer_);

    connect(more, &QPushButton::toggled, settings, &QWidget::setVisible);
    connect(list_, &QComboBox::activated, this, &ChatPage::show_current);
    connect(new_, &QPushButton::clicked, this, [this] {
        list_conversations(0);
        show_current();
        composer_->setFocus();
    });
    connect(delete_, &QPushButton::clicked, this, &ChatPage::delete_current);
    connect(composer_, &QPlainTextEdit::textChanged, this, &ChatPage::update_controls);
    connect(send_, &QPushButton::clicked, this,
            [this] { replying_.is_running() ? replying_.interrupt(Interruption::stop) : send(); });
}

QWidget* ChatPage::make_sampling_settings() {
    auto* settings = new QWidget;
    QBoxLayout* fields = row({});
    settings->setLayout(fields);
    const auto add = [&]<class Value>(const char* name, const QString& caption, const QString& help, Value& target,
                                      double least, double most) {
        auto* field = named(new QDoubleSpinBox, name, caption);
        field->setDecimals(std::is_integral_v<Value> ? 0 : 2);
        field->setSingleStep(std::is_integral_v<Value> ? 10 : 0.05);
        field->setRange(least, most);
        field->setValue(static_cast<double>(target));
        field->setButtonSymbols(QAbstractSpinBox::NoButtons);
        field->setToolTip(help);
        connect(field, &QDoubleSpinBox::valueChanged, this,
                [&target](double value) { target = static_cast<Value>(value); });
        fields->addWidget(label(caption, Look::faint));
        fields->addWidget(field, 1);
    };
    add("temperature", tr("Temperature"), tr("Higher is bolder. Zero always takes the likeliest token."),
        sampling_.temperature, 0, 5);
    add("top_k", tr("Top-k"), tr("Draw from this many likeliest tokens. Zero allows all."), sampling_.top_k, 0, 10'000);
    add("top_p", tr("Top-p"), tr("Draw from the likeliest tokens that make up this share."), sampling_.top_p, 0, 1);
    add("tokens", tr("Length"), tr("The most tokens in a reply."), sampling_.tokens, 1, 4'000);
    return settings;
}

void ChatPage::show_speaker(Speaker speaker, bool converses) {
    // A model that continues text seldom ends, so its replies are short enough for the message to stay in view.
    if (std::exchange(converses_, converses) != converses)
        findChild<QDoubleSpinBox*>("tokens")->setValue(converses ? 1000 : 80);
    transcript_->setPlaceholderText(
        converses
            ? tr("Ask it something. A model this small is often wrong.")
            : tr("This model learned from plain text, so it doesn't answer questions: it continues what you type."));
    composer_->setPlaceholderText((converses ? tr("Write a message.") : tr("Write a beginning.")) + ' ' +
                                  tr("Enter sends, and Shift+Enter starts a new line."));
    replying_.abandon();  // The engine still stores what was written.
    show_conversations({});
    loading_.post(request::LoadConversations{speaker}, on_events([this](const event::ConversationsLoaded& loaded) {
                      show_conversations(loaded.conversations);
                  }));
}

void ChatPage::show_conversations(std::vector<Conversation> conversations) {
    conversations_.clear();
    for (Conversation& conversation : conversations) conversations_[conversation.id] = std::move(conversation);
    list_conversations(conversations_.empty() ? 0 : conversations_.rbegin()->first);
    show_current();
}

/// An answer starts on a line of its own.
QString ChatPage::shown(const QString& message) const {
    return converses_ ? message + '\n' : message;
}

bool ChatPage::eventFilter(QObject* watched, QEvent* event) {
    const auto* key = event->type() == QEvent::KeyPress ? dynamic_cast<QKeyEvent*>(event) : nullptr;
    if (key != nullptr && key->key() == Qt::Key_Escape) replying_.interrupt(Interruption::stop);
    if (key != nullptr && (key->key() == Qt::Key_Return || key->key() == Qt::Key_Enter) &&
        !key->modifiers().testFlag(Qt::ShiftModifier)) {
        send();
        return true;
    }
    return QWidget::eventFilter(watched, event);
}

/// An id of zero is a conversation that has not begun.
void ChatPage::list_conversations(std::int64_t chosen) {
    list_->clear();
    for (const auto& [id, conversation] : conversations_) {
        list_->insertItem(0, to_qt(conversation.exchanges.front().message).left(80).simplified(), qlonglong{id});
    }
    if (chosen == 0) list_->insertItem(0, tr("New conversation"), qlonglong{0});
    list_->setCurrentIndex(list_->findData(qlonglong{chosen}));
}

Conversation ChatPage::current() const {
    const auto found = conversations_.find(list_->currentData().toLongLong());
    return found != conversations_.end() ? found->second : Conversation{};
}

void ChatPage::show_current() {
    transcript_->set_passages({});
    for (const Exchange& exchange : current().exchanges)
        transcript_->add({.given = shown(to_qt(exchange.message)), .written = to_qt(exchange.reply)});
    error_->report({});
    speed_->clear();
    source_->setText(converses_ ? tr("The model runs on this computer.")
                                : tr("The model continues your text, in the manner of what it learned from."));
    update_controls();
}

void ChatPage::delete_current() {
    const std::int64_t id = current().id;
    if (!confirm_deletion(this, tr("Delete this conversation?"), tr("It cannot be brought back."))) return;
    engine_.post(request::DeleteConversation{id}, this, on_events([this, id](const event::Ended& ended) {
                     if (ended.error.empty() && conversations_.erase(id) != 0) {
                         list_conversations(0);
                         show_current();
                     }
                     error_->report(ended.error);
                 }));
}

void ChatPage::send() {
    const QString message = composer_->toPlainText();
    if (message.trimmed().isEmpty() || replying_.is_running()) return;
    error_->report({});
    const request::Chat request{
        .model = {.name = name_}, .conversation = current(), .message = message.toStdString(), .sampling = sampling_};
    // The message leaves the composer only once the model has opened, so that a failure loses nothing.
    const auto on_opened = [this, message](const event::ModelOpened& opened) {
        if (composer_->toPlainText() == message) composer_->clear();
        transcript_->add({.given = shown(message)});
        if (opened.step > 0)
            source_->setText(tr("Continued by the model as it was at step %1.").arg(whole_number(opened.step)));
    };
    replying_.post(request,
                   on_events(
                       on_opened,
                       [this](const event::TextWritten& written) {
                           transcript_->extend_last(to_qt(written.text));
                           show_speed(written.speed);
                       },
                       [this, message = request.message](const event::Replied& replied) { store(message, replied); },
                       [this](const event::Ended& ended) {
                           error_->report(ended.error);
                           update_controls();
                       }));
    update_controls();
}

void ChatPage::store(const std::string& message, const event::Replied& replied) {
    Conversation& conversation = conversations_[replied.conversation];
    conversation.id = replied.conversation;
    conversation.exchanges.push_back({.message = message, .reply = replied.reply.text});
    list_conversations(conversation.id);
    show_speed(replied.reply.speed);
}

void ChatPage::show_speed(const ReplySpeed& speed) {
    speed_->setText(to_qt(describe_speed(speed.seconds_to_start, speed.tokens_per_second)));
}

void ChatPage::update_controls() {
    const bool is_replying = replying_.is_running();
    const bool is_stored = list_->currentData().toLongLong() != 0;
    send_->setText(is_replying ? tr("Stop") : tr("Send"));
    send_->setEnabled(is_replying || !composer_->document()->isEmpty());
    list_->setEnabled(!is_replying);
    new_->setEnabled(!is_replying && is_stored);
    delete_->setEnabled(!is_replying && is_stored);
}

}  // namespace parrotlet::window
