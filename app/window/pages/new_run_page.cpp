#include "app/window/pages/new_run_page.h"

#include <QShortcut>

#include "app/window/strings.h"
#include "app/window/view_models/run_facts.h"
#include "app/window/widgets/device_list.h"

namespace parrotlet::window {

NewRunPage::NewRunPage(EngineBridge& engine, const RunList& runs, const ModelList& models, Training& training)
    : runs_(runs),
      models_(models),
      training_(training),
      listing_devices_(engine, this),
      planning_(engine, this),
      text_(new TextPicker(engine)),
      name_(named(new QLineEdit, "name", tr("Name"))),
      base_(named(new QComboBox, "base", tr("Start from"))),
      minutes_(named(new QDoubleSpinBox, "minutes", tr("Minutes to train for"))),
      device_(named(new QComboBox, "device", tr("Device"))),
      more_(button("advanced", tr("&Advanced"))),
      plan_(named(paragraph(), "plan", tr("The plan"))),
      advanced_(new AdvancedOptions),
      error_(new ErrorNotice("new_run_error")),
      status_(paragraph({}, Look::faint)),
      cancel_(button("cancel", tr("Cancel"))),
      start_(primary_button("start", tr("&Start training"))) {
    status_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    start_->setToolTip(QKeySequence(Qt::CTRL | Qt::Key_Return).toString(QKeySequence::NativeText));
    set_page_layout(this, column({{label(tr("New run"), Look::title)},
                                  {row({{text_, 3}, {make_settings(), 2}}, 20), 1},
                                  {error_},
                                  {row({{status_, 1}, {cancel_}, {start_}}, 12)}},
                                 14));
    setFocusProxy(name_);

    connect(text_, &TextPicker::changed, this, &NewRunPage::suggest_name);
    connect(&runs, &RunList::refreshed, this, &NewRunPage::suggest_name);
    connect(text_, &TextPicker::changed, this, &NewRunPage::propose_plan);
    connect(&models, &ModelList::refreshed, this, &NewRunPage::list_bases);
    connect(base_, &QComboBox::currentIndexChanged, this, &NewRunPage::propose_plan);
    connect(minutes_, &QDoubleSpinBox::valueChanged, this, &NewRunPage::propose_plan);
    connect(device_, &QComboBox::currentIndexChanged, this, &NewRunPage::propose_plan);
    connect(advanced_, &AdvancedOptions::changed, this, &NewRunPage::propose_plan);
    connect(start_, &QPushButton::clicked, this, &NewRunPage::start);
    for (const Qt::Key key : {Qt::Key_Return, Qt::Key_Enter})
        new QShortcut(Qt::CTRL | key, this, start_, &QPushButton::click);
    connect(cancel_, &QPushButton::clicked, this, [this] { training_.interrupt(Interruption::stop); });
    connect(&training, &Training::state_changed, this, &NewRunPage::update_buttons);
    connect(&training, &Training::preparing, this, [this](const Progress& progress) {
        if (training_.is_unattended()) return;
        const QString share = progress.total > 0 ? tr(" %1%").arg(100 * progress.done / progress.total) : QString();
        if (!progress.activity.empty()) status_->setText(to_qt(progress.activity) + "…" + share);
    });
    connect(&training, &Training::created, this, [this] {
        if (!training_.is_unattended()) name_->setModified(false);
    });
    propose_plan();
}

QWidget* NewRunPage::make_settings() {
    minutes_->setRange(0.01, 100'000);
    minutes_->setValue(1);
    minutes_->setSuffix(tr(" min"));
    minutes_->setButtonSymbols(QAbstractSpinBox::NoButtons);
    minutes_->setToolTip(tr("With more time, Parrotlet chooses a larger model."));
    device_->addItem(tr("Automatic"), "auto");
    device_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    base_->addItem(tr("Nothing: a new model"), "");
    base_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    explain(base_,
            tr("A model that knows the language already needs only a few examples. It is copied, and stays as it is."));
    auto* form = new QFormLayout;
    form->addRow(tr("&Name"), name_);
    form->addRow(tr("Start f&rom"), base_);
    form->addRow(tr("&Time"), minutes_);
    form->addRow(tr("&Device"), device_);

    more_->setCheckable(true);
    connect(more_, &QPushButton::toggled, advanced_, &QWidget::setVisible);

    QWidget* settings = scrolling(column({{form},
                                          {card(column({{label(tr("THE PLAN"), Look::caption)}, {plan_}}))},
                                          {row({{more_}, spring})},
                                          {advanced_},
                                          spring},
                                         14));
    advanced_->hide();
    return settings;
}

/// Loading the Vulkan drivers takes a while, so it waits until someone wants to see the list.
void NewRunPage::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    suggest_name();
    list_bases();
    if (device_->count() > 1) return;
    list_devices(listing_devices_, *device_);
}

request::Train NewRunPage::make_request() const {
    request::Train request{.name = name_->text().trimmed().toStdString(),
                           .base = base_->currentData().toString().toStdString(),
                           .device = {.id = device_->currentData().toString().toStdString()}};
    advanced_->apply_to(request);
    if (!request.options.duration.steps) request.options.duration.minutes = minutes_->value();
    return request;
}

void NewRunPage::choose_base(const std::string& model) {
    list_bases();
    // Such as one checkpoint of a run. If it has gone, the plan says so.
    if (base_->findData(to_qt(model)) < 0) base_->addItem(to_qt(model), to_qt(model));
    base_->setCurrentIndex(base_->findData(to_qt(model)));
}

void NewRunPage::fill_from(const request::Train& request) {
    advanced_->fill_from(request);
    more_->setChecked(true);
    if (request.options.duration.minutes) minutes_->setValue(*request.options.duration.minutes);
    choose_base(request.base);
    text_->choose(request.text);
    name_->setText(runs_.free_name(to_qt(request.name)));
    name_->setModified(true);
    propose_plan();
}

/// Entries come and go one by one, so that the choice stays and an open list does not close.
void NewRunPage::list_bases() {
    QSet<QString> listed, names;
    for (int index = 0; index < base_->count(); ++index) listed << base_->itemData(index).toString();
    const auto offer = [&](const std::string& name, const QString& label) {
        names << to_qt(name);
        if (!listed.contains(to_qt(name))) base_->addItem(label, to_qt(name));
    };
    for (const ImportedModel& model : models_.records()) offer(model.path.string(), without_owner(model.name));
    for (const Run& run : runs_.records()) offer(run.name, to_qt(run.name));
    for (int index = base_->count() - 1; index > 0; --index) {
        if (!names.contains(base_->itemData(index).toString()) && index != base_->currentIndex())
            base_->removeItem(index);
    }
}

void NewRunPage::suggest_name() {
    if (text_->source().empty() || name_->isModified()) return;
    const QString name = runs_.free_name(text_->title());
    if (name != name_->text()) name_->setText(name);
}

void NewRunPage::propose_plan() {
    const auto conclude = [this](const std::string& error) {
        plan_failed_ = !error.empty();
        if (plan_failed_) plan_->setText(tr("There is no plan for these settings."));
        error_->report(error);
        update_buttons();
    };
    planning_.abandon();
    advanced_->set_fine_tuning(base_->currentIndex() > 0);
    try {
        const request::Train wanted = make_request();
        minutes_->setEnabled(!wanted.options.duration.steps);
        if (text_->survey().documents == 0) {
            plan_->setText(tr("Choose a text, and Parrotlet will fit a model to it and to your time."));
            conclude({});
            return;
        }
        planning_.post(
            request::ProposePlan{
                .survey = text_->survey(), .base = wanted.base, .options = wanted.options, .device = wanted.device},
            on_events([this](const event::PlanProposed& proposal) { show_plan(proposal); },
                      [this](const event::TuningBegan& tuning) {
                          plan_->setText(tr("Testing and tuning %1. This takes a few seconds, the first time only.")
                                             .arg(to_qt(tuning.device_name)));
                      },
                      [conclude](const event::Ended& ended) { conclude(ended.error); }));
    } catch (const std::runtime_error& error) {
        conclude(error.what());
    }
}

void NewRunPage::show_plan(const event::PlanProposed& proposal) {
    const Plan& plan = proposal.plan;
    const double passes = plan.settings.passes_after(plan.expected_steps);
    const ModelConfig& model = plan.settings.model;
    QStringList lines{
        tr("%1: %2 deep, %3 wide").arg(parameters_text(model), whole_number(model.layers), whole_number(model.width)),
        tr("About %1 passes over the text")
            .arg(decimal(passes, passes < 0.1  ? 3
                                 : passes < 10 ? 1
                                               : 0)),
        tr("%1 of memory on %2").arg(data_size(plan.memory_bytes), to_qt(proposal.device_name))};
    const RunSettings& settings = plan.settings;
    if (settings.is_fine_tuning()) {
        lines.front() = tr("%1: %2 of its %3 parameters learn")
                            .arg(method_text(settings.trainable), compact(Layout(model, settings.trainable).count),
                                 compact(settings.parameters));
    }
    QStringList remarks;
    if (model.has_experts() && passes > 4 && !settings.is_fine_tuning())
        remarks << tr("Experts pay off with more text than this: they memorise sooner.");
    if (settings.converses() && settings.text.conversations >= 10)
        remarks << tr("Up to a tenth of the conversations are held out, to test it on.");
    if (settings.text.longest_conversation > settings.length() + 1)
        remarks
            << tr("Conversations of more than %1 tokens are learned in parts.").arg(whole_number(settings.length()));
    if (settings.converses() && !settings.is_fine_tuning() && settings.text.tokens < 50'000) {
        remarks << tr("So few examples teach a new model little. Start from one that knows the language.");
    } else if (plan.end.seconds > 0 && plan.expected_steps == plan.end.step) {
        remarks << tr("It will end early, as more passes would only memorise this text.");
    }
    plan_->setText(lines.join('\n') + (remarks.empty() ? QString() : "\n\n" + remarks.join(' ')));
    advanced_->show_plan(plan);
    text_->show_tokens(proposal.tokens);
}

void NewRunPage::update_buttons() {
    const bool is_preparing = training_.is_preparing() && !training_.is_unattended();
    start_->setEnabled(text_->is_usable() && !plan_failed_ && !is_preparing);
    start_->setText(training_.is_busy() && !is_preparing ? tr("Add to the &queue") : tr("&Start training"));
    cancel_->setVisible(is_preparing);
    status_->clear();
    if (training_.is_busy())
        status_->setText(is_preparing ? tr("Getting ready…")
                                      : tr("Another run is training. This one can start after it."));
}

void NewRunPage::start() {
    minutes_->interpretText();
    request::Train request = make_request();
    request.text = text_->source();
    error_->report({});
    const bool waits = training_.is_busy();
    // The engine would say so only when its turn came.
    if (waits && (request.name.empty() || runs_.free_name(to_qt(request.name)) != to_qt(request.name))) {
        error_->report(tr("Choose a name that no other run has").toStdString());
        return;
    }
    training_.start({.name = request.name, .request = request});
    if (!waits) return;
    status_->setText(tr("“%1” is in the queue.").arg(to_qt(request.name)));
    name_->setModified(false);
    suggest_name();
}

}  // namespace parrotlet::window
