#include "app/window/chat/chat_page.h"

#include <QKeyEvent>

#include "app/window/strings.h"

namespace parrotlet::window {

ChatPage::ChatPage(EngineBridge& engine)
    : listing_runs_(engine, this),
      listing_models_(engine, this),
      conversations_(new ConversationPicker(engine)),
      settings_(new ChatSettings),
      first_(new ChatPane(engine, *settings_, 0)),
      second_(new ChatPane(engine, *settings_, 1)),
      lens_(named(new QComboBox, "lens", tr("How replies are shown"))),
      rival_(named(new QComboBox, "rival", tr("A second model to answer"))),
      hint_(paragraph({}, Look::faint)),
      composer_(named(new QPlainTextEdit, "composer", tr("Your message"))),
      send_(primary_button("send", tr("Send"))) {
    lens_->addItem(tr("Plain view"), "none");
    lens_->addItem(tr("Probabilities"), "probabilities");
    lens_->addItem(tr("Learned or copied?"), "copies");
    rival_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    rival_->setMinimumContentsLength(14);
    hint_->setObjectName("chat_hint");
    composer_->setFixedHeight(fontMetrics().height() * 2 + 26);
    composer_->setTabChangesFocus(true);
    composer_->installEventFilter(this);
    send_->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Preferred);
    QPushButton* more = button("sampling", tr("&Settings"));
    more->setCheckable(true);
    setLayout(column({{conversations_},
                      {row({{lens_}, {rival_}, {hint_, 1}, {more}})},
                      {row({{first_, 1}, {second_, 1}, {settings_}}), 1},
                      {row({{composer_, 1}, {send_}})}}));
    layout()->setContentsMargins(0, 14, 0, 0);
    settings_->hide();
    second_->hide();
    setFocusProxy(composer_);

    connect(more, &QPushButton::toggled, settings_, &QWidget::setVisible);
    connect(conversations_, &ConversationPicker::chosen, this, &ChatPage::show_conversation);
    connect(conversations_, &ConversationPicker::failed, first_, &ChatPane::report);
    connect(rival_, &QComboBox::activated, this, &ChatPage::show_rival);
    connect(lens_, &QComboBox::currentIndexChanged, this, [this] {
        for (ChatPane* pane : {first_, second_}) pane->set_lens(lens());
        update_controls();
    });
    connect(composer_, &QPlainTextEdit::textChanged, this, &ChatPage::update_controls);
    connect(send_, &QPushButton::clicked, this, [this] { is_replying() ? stop() : send(); });
    for (const ChatPane* pane : {first_, second_}) {
        connect(pane, &ChatPane::state_changed, this, &ChatPage::update_controls);
        connect(pane, &ChatPane::edit_wanted, this, [this, pane](size_t index) {
            const std::vector<Exchange>& exchanges = pane->conversation().dialogue.exchanges;
            if (index < exchanges.size()) edit(index, to_qt(exchanges[index].message));
        });
        connect(pane, &ChatPane::stored, this, [this, pane] {
            if (pane->partner().speaker == first_->partner().speaker)
                conversations_->note(pane->conversation(), pane == first_);
        });
    }
    // The message leaves the composer only once the model has opened, so that a failure loses nothing.
    connect(first_, &ChatPane::reply_began, this, [this](const QString& message) {
        const QString typed_since = composer_->toPlainText();
        if (typed_since == message) composer_->clear();
        if (typed_since != message) draft_ = typed_since;
        edit({});
    });
}

void ChatPage::show_partner(const Partner& partner) {
    // A model that continues text seldom ends, so its replies are short enough for the message to stay in view.
    if (first_->partner().name.empty() || first_->partner().converses != partner.converses)
        settings_->set_length(partner.converses ? 1000 : 80);
    composer_->setPlaceholderText((partner.converses ? tr("Write a message.") : tr("Write a beginning.")) + ' ' +
                                  tr("Enter sends, and Shift+Enter starts a new line."));
    // Only a run has a training text.
    offer_entry(*lens_, static_cast<int>(Lens::copies), partner.speaker.run != 0);
    settings_->clear_for_another_model();
    first_->show_partner(partner);
    rival_->setCurrentIndex(0);
    show_rival();
    conversations_->show_speaker(partner.speaker);
}

void ChatPage::showEvent(QShowEvent* event) {
    list_rivals();
    first_->list_checkpoints();
    QWidget::showEvent(event);
}

void ChatPage::list_rivals() {
    if (rival_->currentIndex() > 0) return;
    rivals_.clear();
    rival_->clear();
    rival_->addItem(tr("On its own"));
    const auto add = [this](const QString& name, const Partner& partner) {
        rivals_.push_back(partner);
        rival_->addItem(tr("Beside %1").arg(name), name);
    };
    listing_runs_.post(request::ListRuns{}, on_events([add](const event::RunsListed& listed) {
                           for (const Run& run : listed.runs) add(to_qt(run.name), partner_for(run));
                       }));
    listing_models_.post(request::ListModels{}, on_events([add](const event::ModelsListed& listed) {
                             for (const ImportedModel& model : listed.models)
                                 add(without_owner(model.name), partner_for(model));
                         }));
}

/// It takes up the conversation so far, as one of its own.
void ChatPage::show_rival() {
    const int index = rival_->currentIndex();
    second_->setVisible(index > 0);
    second_->show_partner(index > 0 ? rivals_.at(static_cast<size_t>(index) - 1) : Partner());
    if (index <= 0) return;
    second_->set_lens(lens());
    second_->show_conversation({.dialogue = first_->conversation().dialogue});
}

void ChatPage::show_conversation(const Conversation& conversation) {
    edit({});
    if (conversation.id != 0) settings_->show_dialogue(conversation.dialogue);
    first_->show_conversation(conversation);
    if (!second_->isHidden()) second_->show_conversation({.dialogue = conversation.dialogue});
    if (conversation.id == 0 && isVisible()) composer_->setFocus();
}

void ChatPage::edit(std::optional<size_t> index, const QString& message) {
    if (index == editing_) return;
    if (!std::exchange(editing_, index)) draft_ = composer_->toPlainText();
    composer_->setPlainText(index ? message : draft_);
    composer_->moveCursor(QTextCursor::End);
    composer_->setFocus();
}

bool ChatPage::eventFilter(QObject* watched, QEvent* event) {
    const auto* key = event->type() == QEvent::KeyPress ? dynamic_cast<QKeyEvent*>(event) : nullptr;
    if (key != nullptr && key->key() == Qt::Key_Escape) is_replying() ? stop() : edit({});
    if (key != nullptr && (key->key() == Qt::Key_Return || key->key() == Qt::Key_Enter) &&
        !key->modifiers().testFlag(Qt::ShiftModifier)) {
        send();
        return true;
    }
    return QWidget::eventFilter(watched, event);
}

void ChatPage::send() {
    const QString message = composer_->toPlainText();
    if (message.trimmed().isEmpty() || is_replying()) return;
    for (ChatPane* pane : {first_, second_}) {
        if (!pane->isHidden()) pane->ask(editing_.value_or(std::numeric_limits<size_t>::max()), message.toStdString());
    }
}

void ChatPage::stop() {
    first_->stop();
    second_->stop();
}

void ChatPage::update_controls() {
    send_->setText(is_replying() ? tr("Stop") : editing_ ? tr("Resend") : tr("Send"));
    send_->setEnabled(is_replying() || !composer_->document()->isEmpty());
    conversations_->setEnabled(!is_replying());
    rival_->setEnabled(!is_replying());
    hint_->setText(editing_                        ? tr("You are editing a message. Esc cancels.")
                   : lens() == Lens::probabilities ? tr("More colour is less likely. Click a token for others.")
                   : lens() == Lens::copies        ? tr("Click a marked stretch for its source.")
                                                   : QString());
}

}  // namespace parrotlet::window
