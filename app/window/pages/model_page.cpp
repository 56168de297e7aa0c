#include "app/window/pages/model_page.h"

#include "app/window/dialogs/export_dialog.h"
#include "app/window/dialogs/questions.h"
#include "app/window/strings.h"

namespace parrotlet::window {

ModelPage::ModelPage(EngineBridge& engine, ModelList& models)
    : engine_(engine),
      models_(models),
      title_(paragraph({}, Look::title)),
      state_(paragraph({}, Look::faint)),
      error_(new ErrorNotice("model_error")),
      chat_(new ChatPage(engine)),
      inspect_(new InspectPage(engine)) {
    title_->setObjectName("model_title");
    state_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    QPushButton* tuning = button("fine_tune_model", tr("Fine-&tune…"));
    connect(tuning, &QPushButton::clicked, this, [this] { Q_EMIT fine_tuning_wanted(model_.path.string()); });
    QPushButton* exporting = button("export_model", tr("&Export…"));
    QPushButton* removing = button("remove_model", tr("Re&move…"));
    connect(exporting, &QPushButton::clicked, this, &ModelPage::export_model);
    connect(removing, &QPushButton::clicked, this, &ModelPage::remove);
    auto* tabs = named(new QTabWidget, "model_tabs", tr("Views of the model"));
    tabs->addTab(chat_, tr("&Chat"));
    tabs->addTab(inspect_, tr("&Inspect"));
    set_page_layout(
        this, column({{row({{title_, 1}, {tuning}, {exporting}, {removing}})}, {state_}, {error_}, {tabs, 1}}, 6));
    setFocusProxy(chat_);
}

void ModelPage::show_model(const ImportedModel& model) {
    if (model == model_) return;
    model_ = model;
    const QString name = without_owner(model.name);
    title_->setText(name);
    setWindowTitle(name);
    state_->setText(
        QStringList{to_qt(model.architecture), tr("%1 parameters").arg(compact(model.parameters)), to_qt(model.type),
                    model.downloaded ? tr("downloaded from %1").arg(to_qt(model.name)) : to_qt(model.path.string())}
            .join("  ·  "));
    error_->report({});
    chat_->show_partner(partner_for(model));
    inspect_->show_model(model.path.string(), false, tr("The capital of France is Paris, and the capital of Italy is"));
}

void ModelPage::export_model() {
    (new ExportDialog(engine_, model_.path.string(), title_->text(), {}, false, this))->open();
}

void ModelPage::remove() {
    const request::RemoveModel request{model_.path.string()};
    const QString consequence = model_.downloaded ? tr("Its download and its conversations are deleted.")
                                                  : tr("Its conversations are deleted. Its files stay where they are.");
    if (!confirm_deletion(this, tr("Remove “%1”?").arg(title_->text()), consequence, tr("&Remove"))) return;
    engine_.post(request, this, on_events([this](const event::Ended& ended) {
                     error_->report(ended.error);
                     models_.refresh();
                 }));
}

}  // namespace parrotlet::window
