#include "app/window/widgets/advanced_options.h"

#include <fmt/format.h>

#include <QFileDialog>
#include <QRegularExpressionValidator>

#include "app/window/strings.h"
#include "app/window/widgets/parts.h"
#include "engine/error.h"

namespace parrotlet::window {

AdvancedOptions::AdvancedOptions() : form_(new QFormLayout(this)) {
    form_->setContentsMargins({});
    add_model_options();
    new_model_rows_ = form_->rowCount();
    add_fine_tuning_options();
    fine_tuning_rows_ = form_->rowCount() - new_model_rows_;
    add_learning_options();
    add_other_options();
}

void AdvancedOptions::apply_to(request::Train& request) const {
    if (!unreadable_.empty()) fail("{}", tr("%1 needs a number").arg(unreadable_.front()).toStdString());
    TrainOptions& options = request.options = chosen_.options;
    if (is_fine_tuning_) {
        options.layers = options.width = options.heads = options.vocabulary = std::nullopt;
        options.experts = options.active_experts = options.window = std::nullopt;
        options.architecture.reset();
        options.tokenizer.reset();
        options.bpe_dropout.reset();
        options.config_file.clear();
        options.infill = false;
    } else {
        options.lora_rank = options.last_layers = std::nullopt;
        options.method.reset();
    }
    request.validation_file = chosen_.validation_file;
    request.device.threads = chosen_.device.threads;
}

void AdvancedOptions::fill_from(const request::Train& request) {
    chosen_.options = request.options;
    chosen_.options.duration.minutes.reset();  // The page has that field.
    chosen_.validation_file = request.validation_file;
    const QSignalBlocker all_at_once(this);
    for (const auto& refill : refills_) refill();
}

void AdvancedOptions::set_fine_tuning(bool is_fine_tuning) {
    is_fine_tuning_ = is_fine_tuning;
    for (int row = 0; row < new_model_rows_ + fine_tuning_rows_; ++row)
        form_->setRowVisible(row, is_fine_tuning == (row >= new_model_rows_));
}

void AdvancedOptions::show_plan(const Plan& plan) {
    for (const auto& [editor, planned] : planned_) {
        const double value = planned(plan);
        editor->setPlaceholderText(
            tr("%1 (auto)").arg(value < 1 ? QString::number(value, 'g', 2) : QString::number(value, 'f', 0)));
    }
}

template <class Target>
void AdvancedOptions::add_number(const Field& field, Target& target, const Planned& planned) {
    constexpr bool is_real = std::is_same_v<Target, std::optional<double>>;
    auto* editor = new QLineEdit;
    editor->setValidator(
        new QRegularExpressionValidator(QRegularExpression(is_real ? "[-0-9.,eE]*" : "[0-9]{0,18}"), editor));
    editor->setPlaceholderText(tr("auto"));
    connect(editor, &QLineEdit::textChanged, this,
            [this, &target, unset = target, label = field.label](const QString& text) {
                bool is_number = true;
                if (text.isEmpty()) {
                    target = unset;
                } else if constexpr (is_real) {
                    target = QString(text).replace(',', '.').toDouble(&is_number);
                } else {
                    target = text.toULongLong(&is_number);
                }
                unreadable_.removeAll(label);
                if (!is_number) unreadable_ << label;
                Q_EMIT changed();
            });
    refills_.emplace_back([editor, &target, unset = target] {
        if constexpr (requires { *target; }) {
            editor->setText(target ? to_qt(fmt::to_string(*target)) : QString());
        } else {
            editor->setText(target != unset ? QString::number(target) : QString());
        }
        editor->setCursorPosition(0);
    });
    if (planned) planned_.emplace_back(editor, planned);
    add_field(*form_, editor, field.name, field.label, field.help);
}

template <class Target>
void AdvancedOptions::add_choice(const Field& field, Target& target,
                                 const std::vector<std::pair<QString, Target>>& choices) {
    auto* editor = new QComboBox;
    for (const auto& choice : choices) editor->addItem(choice.first);
    connect(editor, &QComboBox::currentIndexChanged, this, [this, &target, choices](int index) {
        target = choices.at(static_cast<size_t>(index)).second;
        Q_EMIT changed();
    });
    refills_.emplace_back([editor, &target, choices] {
        const auto found = std::ranges::find(choices, target, &std::pair<QString, Target>::second);
        editor->setCurrentIndex(found != choices.end() ? static_cast<int>(found - choices.begin()) : 0);
    });
    add_field(*form_, editor, field.name, field.label, field.help);
}

void AdvancedOptions::add_file(const Field& field, std::filesystem::path& target) {
    auto* editor = new QLineEdit;
    editor->setPlaceholderText(tr("none"));
    connect(editor->addAction(style()->standardIcon(QStyle::SP_DirOpenIcon), QLineEdit::TrailingPosition),
            &QAction::triggered, this, [this, editor] {
                const QString file = QFileDialog::getOpenFileName(this, editor->accessibleName());
                if (!file.isEmpty()) editor->setText(file);
            });
    connect(editor, &QLineEdit::textChanged, this, [this, &target](const QString& text) {
        target = text.toStdString();
        Q_EMIT changed();
    });
    refills_.emplace_back([editor, &target] { editor->setText(to_qt(target.string())); });
    add_field(*form_, editor, field.name, field.label, field.help);
}

void AdvancedOptions::add_model_options() {
    TrainOptions& options = chosen_.options;
    form_->addRow(form_heading(tr("MODEL")));
    add_choice({"architecture", tr("Architecture"),
                tr("The family of model. Qwen3 is the newest design, and GPT-2 the classic one.")},
               options.architecture,
               {{tr("auto"), std::nullopt},
                {"Qwen3", Architecture::qwen3},
                {"Llama", Architecture::llama},
                {"GPT-2", Architecture::gpt2},
                {tr("gpt-oss, with experts"), Architecture::gpt_oss}});
    add_number({"layers", tr("Layers"),
                tr("How many times the model reworks each token. More can learn more, and is slower.")},
               options.layers, [](const Plan& plan) { return plan.settings.model.layers; });
    add_number({"width", tr("Width"),
                tr("How many numbers stand for each token. Twice the width is about four times the work.")},
               options.width, [](const Plan& plan) { return plan.settings.model.width; });
    add_number({"heads", tr("Heads"),
                tr("How many places in the text each layer looks at at once. It must divide the width.")},
               options.heads, [](const Plan& plan) { return plan.settings.model.heads; });
    add_number(
        {"experts", tr("Experts"),
         tr("Gives each layer several feed-forward parts, of which a token uses only some. The model holds more, "
            "for the same work. It needs plenty of text.")},
        options.experts, [](const Plan& plan) { return plan.settings.model.experts; });
    add_number({"active_experts", tr("Active experts"), tr("How many of a layer's experts each token uses.")},
               options.active_experts, [](const Plan& plan) { return plan.settings.model.active_experts; });
    add_number({"window", tr("Window"), tr("With experts, every other layer sees only so many tokens back.")},
               options.window, [](const Plan& plan) { return plan.settings.model.window; });
    add_choice(
        {"tokenizer", tr("Tokens"), tr("What the model reads and writes one at a time. Pieces of words learn faster.")},
        options.tokenizer,
        {{tr("auto"), std::nullopt},
         {tr("pieces of words"), TokenizerKind::bpe},
         {tr("characters"), TokenizerKind::characters}});
    add_number({"vocabulary", tr("Vocabulary"), tr("The most different tokens to learn from the text.")},
               options.vocabulary, [](const Plan& plan) { return plan.settings.model.vocabulary; });
    add_file({"config", tr("Config file"),
              tr("A Hugging Face config.json to take the model's shape from. The fields above override it.")},
             options.config_file);
    add_number({"bpe_dropout", tr("BPE dropout"),
                tr("The share of tokens to spell in smaller pieces early in the run, which works against memorising.")},
               options.bpe_dropout, [](const Plan& plan) { return plan.settings.bpe_dropout; });
    add_choice({"infill", tr("Filling gaps"), tr("Also teach it to write what lies between a beginning and an end.")},
               options.infill, {{tr("no"), false}, {tr("yes"), true}});
}

void AdvancedOptions::add_fine_tuning_options() {
    TrainOptions& options = chosen_.options;
    form_->addRow(form_heading(tr("FINE-TUNING")));
    add_choice({"method", tr("Method"),
                tr("What learns. LoRA adds small adapters and leaves the rest alone, so it needs the least memory.")},
               options.method,
               {{tr("auto"), std::nullopt},
                {"LoRA", Method::lora},
                {tr("the last layers"), Method::last_layers},
                {tr("all weights"), Method::all_weights}});
    add_number({"lora_rank", tr("LoRA rank"),
                tr("How much the adapters can hold. A few thousand examples need no more than 16.")},
               options.lora_rank, [](const Plan& plan) { return plan.settings.trainable.rank; });
    add_number({"last_layers", tr("Last layers"), tr("Only so many layers learn. Fewer are faster, and learn less.")},
               options.last_layers,
               [](const Plan& plan) { return Layout(plan.settings.model, plan.settings.trainable).layers; });
}

void AdvancedOptions::add_learning_options() {
    TrainOptions& options = chosen_.options;
    form_->addRow(form_heading(tr("LEARNING")));
    add_number({"steps", tr("Steps"), tr("Train for exactly this many updates, however long that takes.")},
               options.duration.steps, [](const Plan& plan) { return plan.expected_steps; });
    add_number({"context", tr("Context"), tr("How many tokens back the model can see.")}, options.context,
               [](const Plan& plan) { return plan.settings.length(); });
    add_number({"batch", tr("Batch"), tr("How many stretches of text each update learns from.")}, options.batch,
               [](const Plan& plan) { return plan.settings.batch; });
    add_choice({"optimizer", tr("Optimiser"),
                tr("The rule for the updates. Muon does more work in each, and learns more from it.")},
               options.optimizer,
               {{tr("auto"), std::nullopt}, {"Muon", OptimizerKind::muon}, {"AdamW", OptimizerKind::adamw}});
    add_number({"learning_rate", tr("Learning rate"),
                tr("How far an update moves the model, at most. Too high, and the loss jumps about.")},
               options.learning_rate, [](const Plan& plan) { return plan.settings.learning_rate; });
    add_number(
        {"weight_decay", tr("Weight decay"), tr("Pulls the weights towards zero, which works against memorising.")},
        options.weight_decay, [](const Plan& plan) { return plan.settings.weight_decay; });
    add_number({"dropout", tr("Dropout"),
                tr("The share of each layer's output to hide at random, which works against memorising.")},
               options.dropout, [](const Plan& plan) { return plan.settings.dropout; });
    add_number(
        {"label_smoothing", tr("Label smoothing"),
         tr("The share of belief kept for tokens that the text never had there, which works against memorising.")},
        options.label_smoothing, [](const Plan& plan) { return plan.settings.label_smoothing; });
    add_number({"balance", tr("Balance"), tr("With experts, how hard the model is pushed to use them all alike.")},
               options.balance, [](const Plan& plan) { return plan.settings.balance; });
    add_number({"seed", tr("Seed"), tr("Decides the first weights and the order of the text.")}, options.seed,
               [](const Plan& plan) { return plan.settings.seed; });
    add_file({"validation_file", tr("Validation file"),
              tr("Text to test the model on. Without one, some of your text is held back for that.")},
             chosen_.validation_file);
}

void AdvancedOptions::add_other_options() {
    TrainOptions& options = chosen_.options;
    form_->addRow(form_heading(tr("DEVICE AND DISK")));
    add_choice({"precision", tr("Precision"),
                tr("The size of the numbers. Where the device has f16 or bf16, it is faster and learns as well.")},
               options.precision,
               {{tr("auto"), Precision::automatic},
                {"f32", Precision::f32},
                {"f16", Precision::f16},
                {"bf16", Precision::bf16}});
    add_number({"micro_batch", tr("Micro-batch"),
                tr("How much of a batch the device takes at once. Less needs less memory, and learns the same.")},
               options.micro_batch, [](const Plan& plan) { return plan.settings.micro_batch; });
    add_number({"threads", tr("CPU threads"), tr("How many of the processor's threads to use. By default, all.")},
               chosen_.device.threads);
    add_number({"save_every", tr("Save every"),
                tr("Keep a checkpoint after each so many steps. The best and the last are always kept.")},
               options.save_every);
}

}  // namespace parrotlet::window
