#include "app/window/chat/chat_settings.h"

#include <QRegularExpressionValidator>

#include "app/window/strings.h"
#include "app/window/widgets/parts.h"

namespace parrotlet::window {
namespace {

std::vector<std::pair<QString, Sampling>> presets() {
    return {{ChatSettings::tr("Balanced"), {}},
            {ChatSettings::tr("Precise"), {.temperature = 0.3, .min_p = 0.1}},
            {ChatSettings::tr("Creative"),
             {.temperature = 1.1, .top_k = 200, .top_p = 1, .min_p = 0.05, .xtc_probability = 0.3}},
            {ChatSettings::tr("Less repetitive"), {.repeat_penalty = 1.1, .dry_multiplier = 0.8}},
            {ChatSettings::tr("Always the likeliest"), {.temperature = 0}}};
}

/// Several texts in one line, with bars between them and \n for a line break.
std::vector<std::string> texts_in(const QLineEdit* field) {
    static const QRegularExpression bar(R"((?<!\\)\|)");
    std::vector<std::string> texts;
    for (QString text : field->text().split(bar, Qt::SkipEmptyParts))
        texts.push_back(text.replace("\\n", "\n").replace("\\|", "|").toStdString());
    return texts;
}

QString line_of(const auto& texts, char between) {
    QStringList all;
    for (const auto& text : texts) all << to_qt(text).replace('\n', "\\n");
    return all.join(between);
}

}  // namespace

ChatSettings::ChatSettings() : form_(new QFormLayout) {
    setWidget(new QWidget);
    widget()->setLayout(form_);
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setFixedWidth(fontMetrics().averageCharWidth() * 42);
    form_->setContentsMargins(6, 0, 6, 0);

    system_prompt_ = add_text("system_prompt", tr("System prompt"),
                              tr("What the model reads before the conversation, and never forgets."));
    template_ = add_row("template", tr("Template"),
                        tr("How turns are marked. With plain, the model continues your text."), new QComboBox);
    for (const std::string_view name : template_names) template_->addItem(to_qt(name), to_qt(name));
    form_->addRow(form_heading(tr("SAMPLING")));
    preset_ = add_row("preset", tr("Preset"), tr("Sets the numbers below."), new QComboBox);
    preset_->setPlaceholderText(tr("Your own"));
    for (const auto& [name, sampling] : presets()) preset_->addItem(name, name);
    add_numbers();
    connect(preset_, &QComboBox::currentIndexChanged, this, &ChatSettings::show_preset);
    preset_->setCurrentIndex(0);

    const QString several = tr("Put | between several, \\n for a line break, and \\| for a bar.");
    order_ = add_row("sampler_order", tr("Order"), tr("The samplers to use, first to last."),
                     new QLineEdit(line_of(stage_names, ';')));
    order_->home(false);
    breakers_ = add_row("dry_breakers", tr("DRY breakers"), tr("Texts that end a passage.") + ' ' + several,
                        new QLineEdit(line_of(Sampling().dry_breakers, '|')));
    bias_ = add_row("logit_bias", tr("Logit bias"), tr("Token ids with what to add, such as 15043+1 or 15043-inf."),
                    new QLineEdit);
    stop_ = add_row("stop_strings", tr("Stop before"), tr("Texts that end the reply.") + ' ' + several, new QLineEdit);
    seed_ = add_row("sampling_seed", tr("Seed"), tr("Makes a reply repeatable."), new QLineEdit);
    seed_->setPlaceholderText(tr("random"));
    seed_->setValidator(new QRegularExpressionValidator(QRegularExpression("[0-9]{0,18}"), seed_));

    form_->addRow(form_heading(tr("CONSTRAINTS")));
    constraint_kind_ = add_row("constraint_kind", tr("Kind"), tr("What the text below is."), new QComboBox);
    constraint_kind_->addItem(tr("JSON Schema"), "schema");
    constraint_kind_->addItem(tr("GBNF grammar"), "grammar");
    constraint_ = add_text("constraint", tr("Schema or grammar"),
                           tr("Every reply keeps to this. Leave it empty for free replies."));
    suffix_ = add_text("suffix", tr("Text after the gap"),
                       tr("A model that can fill gaps writes what lies between your message and this."));
}

template <class Editor>
Editor* ChatSettings::add_row(const char* name, const QString& caption, const QString& help, Editor* editor) {
    editor->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    add_field(*form_, editor, name, caption, help);
    return editor;
}

QPlainTextEdit* ChatSettings::add_text(const char* name, const QString& caption, const QString& help) {
    auto* editor = named(new QPlainTextEdit, name, caption);
    editor->setProperty("look", "field");
    editor->setPlaceholderText(help);
    editor->setTabChangesFocus(true);
    editor->setFixedHeight(fontMetrics().height() * 3 + 22);
    form_->addRow(label(caption));
    form_->addRow(editor);
    return editor;
}

void ChatSettings::add_numbers() {
    for (const SamplingField& field : sampling_fields()) {
        const bool is_count = std::holds_alternative<size_t Sampling::*>(field.member);
        const QByteArray name = QString(field.option).section(',', 0, 0).mid(2).toUtf8();
        auto* number = add_row(name, tr(field.caption), tr(field.help) + '.', new QDoubleSpinBox);
        number->setDecimals(is_count ? 0 : 2);
        number->setSingleStep(is_count ? 1 : 0.05);
        number->setRange(numbers_.empty() ? 1 : field.least, field.most);
        number->setButtonSymbols(QAbstractSpinBox::NoButtons);
        if (!numbers_.empty())
            connect(number, &QDoubleSpinBox::valueChanged, this, [this] { preset_->setCurrentIndex(-1); });
        numbers_.push_back(number);
    }
}

void ChatSettings::show_preset(int index) {
    if (index < 0) return;
    const Sampling sampling = presets().at(static_cast<size_t>(index)).second;
    for (size_t field = 1; field < numbers_.size(); ++field) {  // The length is no part of one.
        const QSignalBlocker unheard(numbers_[field]);
        std::visit([&](auto member) { numbers_[field]->setValue(static_cast<double>(sampling.*member)); },
                   sampling_fields()[field].member);
    }
}

void ChatSettings::show_dialogue(const Dialogue& dialogue) {
    system_prompt_->setPlainText(to_qt(dialogue.system_prompt));
    template_->setCurrentIndex(static_cast<int>(dialogue.format));
}

void ChatSettings::clear_for_another_model() {
    show_dialogue({});
    suffix_->clear();
    bias_->clear();
}

void ChatSettings::apply_to(request::Chat& request) const {
    Dialogue& dialogue = request.conversation.dialogue;
    dialogue.system_prompt = system_prompt_->toPlainText().toStdString();
    dialogue.format = static_cast<ChatTemplate>(template_->currentIndex());
    if (!suffix_->document()->isEmpty()) request.suffix = suffix_->toPlainText().toStdString();

    Sampling& sampling = request.sampling;
    for (size_t field = 0; field < numbers_.size(); ++field) {
        std::visit([&]<class Value>(
                       Value Sampling::* member) { sampling.*member = static_cast<Value>(numbers_[field]->value()); },
                   sampling_fields()[field].member);
    }
    sampling.stages = parse_stages(order_->text().toStdString());
    sampling.logit_bias = parse_logit_bias(bias_->text().toStdString());
    sampling.dry_breakers = texts_in(breakers_);
    sampling.stop_strings = texts_in(stop_);
    if (!seed_->text().isEmpty()) sampling.seed = seed_->text().toULongLong();
    if (!constraint_->toPlainText().trimmed().isEmpty())
        (constraint_kind_->currentIndex() == 0 ? sampling.json_schema : sampling.grammar) =
            constraint_->toPlainText().toStdString();
}

}  // namespace parrotlet::window
