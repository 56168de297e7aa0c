#include "app/window/chat/chat_pane.h"

#include "app/window/strings.h"
#include "app/wording.h"

namespace parrotlet::window {

ChatPane::ChatPane(EngineBridge& engine, const ChatSettings& settings, size_t seat)
    : settings_(settings),
      seat_(seat),
      replying_(engine, this),
      examining_(engine, this),
      listing_(engine, this),
      transcript_(named(new Transcript, seat == 0 ? "transcript" : "second_transcript", tr("The conversation"))),
      error_(new ErrorNotice(seat == 0 ? "chat_error" : "second_error")),
      slider_(named(new QSlider(Qt::Horizontal), seat == 0 ? "checkpoint" : "second_checkpoint",
                    tr("Checkpoint that answers"))),
      source_(label({}, Look::faint)),
      speed_(label({}, Look::faint)) {
    source_->setObjectName(seat == 0 ? "reply_source" : "second_source");
    speed_->setObjectName(seat == 0 ? "reply_speed" : "second_speed");
    speed_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    speed_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    slider_->setFixedWidth(80);
    explain(slider_,
            tr("Which checkpoint answers. At the right end it is the best one, or during training the live weights."));
    slider_->setPageStep(1);
    setLayout(column({{card(column({{transcript_}})), 1}, {error_}, {row({{slider_}, {source_}, {speed_, 1}})}}, 6));
    layout()->setContentsMargins(0, 0, 0, 0);

    showing_.setSingleShot(true);
    connect(&showing_, &QTimer::timeout, this, &ChatPane::show_new_text);
    connect(slider_, &QSlider::valueChanged, this, &ChatPane::name_checkpoint);
    connect(transcript_, &Transcript::edit_wanted, this, &ChatPane::edit_wanted);
    connect(transcript_, &Transcript::examination_wanted, this, &ChatPane::examine);
    connect(transcript_, &Transcript::reply_wanted, this, [this](size_t index, const Tokens& beginning) {
        if (index < transcript_->turns().size()) ask(index, transcript_->turns()[index].exchange.message, beginning);
    });
}

void ChatPane::show_partner(const Partner& partner) {
    partner_ = partner;
    transcript_->setPlaceholderText(
        partner.converses
            ? tr("Ask it something. A model this small is often wrong.")
            : tr("This model learned from plain text, so it doesn't answer questions: it continues what you type."));
    steps_.clear();
    slider_->setRange(0, 0);
    slider_->hide();
    name_checkpoint();
    show_conversation({});
    list_checkpoints();
}

void ChatPane::list_checkpoints() {
    listing_.abandon();
    if (partner_.speaker.run == 0) return;
    listing_.post(request::ListCheckpoints{partner_.name}, on_events([this](const event::CheckpointsListed& listed) {
                      const auto place = static_cast<size_t>(slider_->value());
                      const size_t chosen = place < steps_.size() ? steps_[place] : std::numeric_limits<size_t>::max();
                      steps_.clear();
                      for (const Checkpoint& checkpoint : listed.checkpoints) steps_.push_back(checkpoint.at.step);
                      slider_->setMaximum(static_cast<int>(steps_.size()));
                      slider_->setValue(static_cast<int>(std::ranges::find(steps_, chosen) - steps_.begin()));
                      slider_->setVisible(!steps_.empty());
                      name_checkpoint();
                  }));
}

ModelChoice ChatPane::model() const {
    const auto place = static_cast<size_t>(slider_->value());
    return {.name = partner_.name + (place < steps_.size() ? '@' + std::to_string(steps_[place]) : ""), .seat = seat_};
}

void ChatPane::name_checkpoint() {
    const auto place = static_cast<size_t>(slider_->value());
    source_->setText(partner_.speaker.run == 0 ? without_owner(partner_.name)
                     : place < steps_.size()   ? tr("Step %1").arg(whole_number(steps_[place]))
                                               : tr("Best or live weights"));
}

void ChatPane::show_conversation(const Conversation& conversation) {
    replying_.abandon();
    examining_.abandon();
    conversation_ = conversation;
    std::vector<Turn> turns;
    for (const Exchange& exchange : conversation.dialogue.exchanges) turns.push_back({.exchange = exchange});
    const ChatTemplate format = conversation.dialogue.format;
    transcript_->set_turns(std::move(turns),
                           format == ChatTemplate::own ? partner_.converses : format != ChatTemplate::plain);
    error_->report({});
    speed_->clear();
    examine(transcript_->turns().size() - 1);
    Q_EMIT state_changed();
}

void ChatPane::set_lens(Lens lens) {
    transcript_->set_lens(lens == Lens::copies && partner_.speaker.run == 0 ? Lens::none : lens);
    examine(transcript_->turns().size() - 1);
}

void ChatPane::ask(size_t index, const std::string& message, const Tokens& beginning) {
    if (is_replying()) return;
    error_->report({});
    const size_t count = conversation_.dialogue.exchanges.size();
    index = std::min(index, count);
    request::Chat request{
        .model = model(), .conversation = conversation_, .message = message, .beginning = beginning, .explains = true};
    request.conversation.dialogue.exchanges.resize(index);
    if (index + 1 < count) request.conversation.id = 0;
    if (index + 1 == count) request.replaced = conversation_.dialogue.exchanges.back();
    try {
        settings_.apply_to(request);
    } catch (const std::runtime_error& error) {
        error_->report(error.what());
        return;
    }

    // The template is chosen for the first model, and a second that knows no turns could only be confused by it.
    if (seat_ != 0 && !partner_.converses) request.conversation.dialogue.format = ChatTemplate::own;

    const auto on_text = [this](const event::TextWritten& written) {
        new_text_ += written.text;
        if (!showing_.isActive()) showing_.start();
        show_speed(written.speed);
    };
    const auto on_reply = [this, index, request](const event::Replied& replied) {
        const Exchange exchange{.message = request.message, .reply = replied.reply.text + request.suffix.value_or("")};
        conversation_ = request.conversation;
        conversation_.id = replied.conversation;
        conversation_.dialogue.exchanges.push_back(exchange);
        Turn turn{.exchange = exchange,
                  .shows_thoughts = transcript_->turns().at(index).shows_thoughts,
                  .choices = replied.reply.choices};
        if (replied.reply.breaks_grammar) error_->report(grammar_was_cut);
        transcript_->set_turn(index, std::move(turn));
        show_speed(replied.reply.speed);
        examine(index);
        Q_EMIT stored();
    };
    const auto on_end = [this](const event::Ended& ended) {
        // Half a reply that failed was not stored.
        if (!transcript_->turns().empty() && transcript_->turns().back().is_being_written)
            show_conversation(Conversation(conversation_));
        if (!ended.error.empty()) error_->report(ended.error);
        list_checkpoints();
        Q_EMIT state_changed();
    };
    replying_.post(
        request,
        on_events([this, index, message](const event::ModelOpened& opened) { begin_reply(index, message, opened); },
                  on_text, on_reply, on_end));
    Q_EMIT state_changed();
}

void ChatPane::begin_reply(size_t index, const std::string& message, const event::ModelOpened& opened) {
    examining_.abandon();
    new_text_.clear();
    const std::vector<Turn>& turns = transcript_->turns();
    if (index + 1 < turns.size() || opened.converses != transcript_->converses())
        transcript_->set_turns({turns.data(), turns.data() + index}, opened.converses);
    transcript_->set_turn(index, {.exchange = {.message = message}, .is_being_written = true});
    transcript_->set_forgotten(opened.forgotten);
    if (opened.cuts_message) error_->report(message_was_cut);
    speed_->setToolTip(opened.step > 0 ? tr("Written by the model as it was at step %1.").arg(whole_number(opened.step))
                                       : "");
    Q_EMIT reply_began(to_qt(message));
}

/// All that has come, at once. A long reply takes longer to lay out than the model takes over its next piece.
void ChatPane::show_new_text() {
    const std::vector<Turn>& turns = transcript_->turns();
    if (turns.empty() || !turns.back().is_being_written) return;
    Turn turn = turns.back();
    turn.exchange.reply += std::exchange(new_text_, {});
    transcript_->set_turn(turns.size() - 1, std::move(turn));
}

void ChatPane::show_speed(const ReplySpeed& speed) {
    const double rate = speed.tokens_per_second;
    speed_->setText(rate == 0 ? QString() : tr("%1 tokens a second").arg(decimal(rate, rate < 10 ? 1 : 0)));
}

void ChatPane::examine(size_t index) {
    const std::vector<Turn>& turns = transcript_->turns();
    if (index >= turns.size() || !turns[index].lacks(transcript_->lens())) return;
    const auto change = [this, index](const auto& how) {
        Turn turn = transcript_->turns().at(index);
        how(turn);
        transcript_->set_turn(index, std::move(turn));
    };
    const auto handler = on_events(
        [change](const event::CopiesFound& found) { change([&](Turn& turn) { turn.copies = found.copies; }); },
        [change](const event::Replied& replied) { change([&](Turn& turn) { turn.choices = replied.reply.choices; }); },
        [this](const event::Ended& ended) {
            if (!ended.error.empty()) error_->report(ended.error);
        });
    if (transcript_->lens() == Lens::copies) {
        examining_.post(request::FindCopies{.run = partner_.name, .text = turns[index].exchange.reply}, handler);
    } else {
        request::Explain request{.model = model(), .dialogue = conversation_.dialogue};
        request.dialogue.exchanges.resize(index + 1);
        examining_.post(request, handler);
    }
}

}  // namespace parrotlet::window
