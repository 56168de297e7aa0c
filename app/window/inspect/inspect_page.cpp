#include "app/window/inspect/inspect_page.h"

#include <QHeaderView>

#include "app/window/inspect/diagram.h"
#include "app/window/strings.h"

namespace parrotlet::window {
namespace {

enum class View : std::uint8_t { predictions, attention, experts };

}  // namespace

InspectPage::InspectPage(EngineBridge& engine)
    : inspecting_(engine, this),
      describing_(engine, this),
      listing_(engine, this),
      text_(named(new QLineEdit, "inspected_text", tr("The text to inspect"))),
      checkpoint_(named(new QComboBox, "inspected_checkpoint", tr("Checkpoint to inspect"))),
      state_(named(label({}, Look::caption), "inspect_state", {})),
      error_(new ErrorNotice("inspect_error")),
      tokens_(named(new TokenStrip, "token_strip", tr("The text as tokens"))),
      views_(named(new QTabWidget, "views", tr("Views of the model"))),
      layer_(named(new QComboBox, "layer", tr("Layer"))),
      head_(named(new QComboBox, "head", tr("Head"))),
      attention_(named(new Grid, "attention", tr("Attention"))),
      predictions_(named(new Grid, "predictions", tr("Each layer's predictions"))),
      experts_(named(new Grid, "token_experts", tr("Each token's experts"))),
      vocabulary_(new VocabularyView),
      diagram_(column({})) {
    text_->setPlaceholderText(tr("Type a few words, and see what the model makes of them"));
    for (QComboBox* list : {checkpoint_, head_}) list->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    QPushButton* again = button("inspect_again", tr("Look again"));
    explain(again, tr("While a run trains, this shows how it is now."));
    add_views();
    setLayout(column({{row({{text_, 1}, {checkpoint_}, {again}})},
                      {error_},
                      {card(column({{state_}, {tokens_}}, 6))},
                      {card(column({{views_}})), 1}},
                     12));
    layout()->setContentsMargins(0, 14, 0, 0);
    setFocusProxy(text_);

    typing_.setSingleShot(true);
    typing_.setInterval(std::chrono::milliseconds(250));
    connect(text_, &QLineEdit::textEdited, &typing_, qOverload<>(&QTimer::start));
    connect(&typing_, &QTimer::timeout, this, &InspectPage::inspect);
    connect(text_, &QLineEdit::returnPressed, this, &InspectPage::load);
    connect(again, &QPushButton::clicked, this, &InspectPage::load);
    connect(checkpoint_, &QComboBox::activated, this, &InspectPage::inspect);
    for (const QComboBox* list : {layer_, head_})
        connect(list, &QComboBox::activated, this, &InspectPage::show_inspection);
    connect(views_, &QTabWidget::currentChanged, this, &InspectPage::show_inspection);
    connect(experts_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &InspectPage::show_inspection);
}

void InspectPage::add_views() {
    const auto add = [this](const QString& name, QLayout* content) {
        auto* view = new QWidget;
        content->setContentsMargins(0, 10, 0, 0);
        view->setLayout(content);
        views_->addTab(view, name);
    };
    const auto hint = [](const QString& text) { return paragraph(text, Look::faint); };
    attention_->make_square();
    for (const Grid* grid : {predictions_, experts_})
        grid->horizontalHeader()->setDefaultSectionSize(fontMetrics().height() * 9 / 2);
    add(tr("Predictions"), column({{hint(tr("What each layer would write after each token, if the model ended there. "
                                            "More colour is surer, and ✓ is right."))},
                                   {predictions_, 1}}));
    add(tr("Attention"),
        row({{column(
                  {{layer_},
                   {head_},
                   {hint(tr("Each row is a token, and its colours show how much it takes from each token before it."))},
                   spring}),
              1},
             {attention_, 4}},
            16));
    add(tr("Experts"), column({{hint(tr("The experts that each token went to, coloured by the first. Choose a layer to "
                                        "colour the tokens above."))},
                               {experts_, 1}}));
    add(tr("Vocabulary"), column({{vocabulary_}}));
    add(tr("Architecture"), diagram_);
}

void InspectPage::show_model(const std::string& name, bool is_run, const QString& example) {
    for (LatestJob* job : {&inspecting_, &describing_, &listing_}) job->abandon();
    name_ = name;
    is_run_ = is_run;
    is_described_ = false;
    if (!text_->isModified()) text_->setText(example.simplified());
    checkpoint_->clear();
    checkpoint_->addItem(tr("Best or live weights"));
    checkpoint_->setVisible(is_run);
    inspection_.reset();
    show_inspection();
    vocabulary_->show_tokens({});
    if (isVisible()) load();
}

/// Only once the page is seen, since it opens the model.
void InspectPage::load() {
    inspect();
    if (!is_described_)
        describing_.post(request::DescribeModel{name_},
                         on_events([this](const event::ModelDescribed& described) { show_description(described); }));
    if (!is_run_) return;
    listing_.post(request::ListCheckpoints{name_}, on_events([this](const event::CheckpointsListed& listed) {
                      const QVariant chosen = checkpoint_->currentData();
                      while (checkpoint_->count() > 1) checkpoint_->removeItem(1);
                      for (const Checkpoint& checkpoint : listed.checkpoints)
                          checkpoint_->addItem(tr("Step %1").arg(whole_number(checkpoint.at.step)),
                                               QString("@%1").arg(checkpoint.at.step));
                      checkpoint_->setCurrentIndex(std::max(checkpoint_->findData(chosen), 0));
                  }));
}

void InspectPage::inspect() {
    typing_.stop();
    const auto conclude = [this](Inspected inspection, const QString& state) {
        inspection_ = std::move(inspection);
        state_->setText(state);
        show_inspection();
    };
    error_->report({});
    if (text_->text().isEmpty()) {
        inspecting_.abandon();
        conclude({}, tr("ITS TOKENS WILL APPEAR HERE"));
        return;
    }
    const auto on_result = [this, conclude](const event::Inspected& inspected) {
        const Inspection& inspection = *inspected.inspection;
        QString state = (inspection.is_cut ? tr("THE FIRST %1 TOKENS") : tr("%1 TOKENS")).arg(inspection.ids.size());
        if (is_run_) state = tr("%1, READ AT STEP %2").arg(state, whole_number(inspected.step));
        conclude(inspected.inspection, state);
    };
    state_->setText(tr("READING…"));
    inspecting_.post(request::Inspect{.model = {.name = name_ + checkpoint_->currentData().toString().toStdString()},
                                      .text = text_->text().toStdString()},
                     on_events(on_result, [this, conclude](const event::Ended& ended) {
                         error_->report(ended.error);
                         if (!ended.error.empty()) conclude({}, tr("NO TOKENS"));
                     }));
}

void InspectPage::show_description(const event::ModelDescribed& described) {
    is_described_ = true;
    vocabulary_->show_tokens(described.tokens);
    views_->setTabVisible(static_cast<int>(View::experts), described.config.has_experts());
    qDeleteAll(diagram_->parentWidget()->findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    diagram_->addWidget(scrolling(diagram_of(described.config)));
}

void InspectPage::show_inspection() {
    if (!inspection_) {
        for (Grid* grid : {attention_, predictions_, experts_}) grid->set_contents({});
        tokens_->show_tokens({}, {});
        return;
    }
    const size_t layers = inspection_->layers.size(), heads = inspection_->layers.front().attention.size();
    list_layers(*layer_, layers);
    if (std::cmp_not_equal(head_->count(), heads + 1)) {
        head_->clear();
        head_->addItem(tr("All heads"));
        for (size_t head = 1; head <= heads; ++head) head_->addItem(tr("Head %1").arg(head));
    }
    const auto head = static_cast<size_t>(head_->currentIndex());
    attention_->set_contents(attention_of(inspection_, static_cast<size_t>(layer_->currentIndex()),
                                          head > 0 ? std::optional(head - 1) : std::nullopt));
    predictions_->set_contents(predictions_of(inspection_));
    experts_->set_contents(experts_of(inspection_));
    const bool by_expert =
        views_->currentIndex() == static_cast<int>(View::experts) && !inspection_->layers.front().experts.empty();
    const size_t layer = layers - 1 - static_cast<size_t>(std::max(experts_->currentIndex().row(), 0));
    tokens_->show_tokens(inspection_, by_expert ? std::optional(layer) : std::nullopt);
}

}  // namespace parrotlet::window
