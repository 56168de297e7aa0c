#include "app/window/pages/get_model_page.h"

#include <QFileDialog>

#include "engine/hub/hub.h"

namespace parrotlet::window {

namespace {

QLabel* heading(const QString& text) {
    QLabel* heading = label(text, Look::heading);
    heading->setContentsMargins(0, 10, 0, 0);
    return heading;
}

}  // namespace

GetModelPage::GetModelPage(EngineBridge& engine)
    : downloading_(engine, this),
      opening_(engine, this),
      suggestions_(make_suggestions()),
      repository_(named(new QLineEdit, "repository", tr("A model's id on huggingface.co"))),
      download_(button("download", tr("&Download"))),
      cancel_(button("cancel_download", tr("Cancel"))),
      meter_(new WorkMeter),
      error_(new ErrorNotice("get_error")) {
    repository_->setPlaceholderText(tr("Or any other id, such as Qwen/Qwen2.5-0.5B-Instruct"));
    QPushButton* file = button("open_model_file", tr("Open a fi&le…"));
    QPushButton* folder = button("open_model_folder", tr("Open a f&older…"));
    set_page_layout(
        this,
        column(
            {{label(tr("Get a model"), Look::title)},
             {heading(tr("From huggingface.co"))},
             {paragraph(tr("Nothing goes over the network until you choose one. It then works offline."), Look::faint)},
             {suggestions_},
             {row({{repository_, 1}, {download_}})},
             {row({{meter_, 1}, {cancel_}}, 12)},
             {error_},
             {heading(tr("From this computer"))},
             {paragraph(tr("A GGUF file, a GenAI zip or a Hugging Face folder. You can also drop it on this window."),
                        Look::faint)},
             {row({{file}, {folder}, spring})},
             spring},
            10));
    setFocusProxy(repository_);

    connect(repository_, &QLineEdit::textChanged, this, &GetModelPage::update_controls);
    connect(repository_, &QLineEdit::returnPressed, download_, &QPushButton::click);
    connect(download_, &QPushButton::clicked, this, [this] { download(repository_->text()); });
    connect(cancel_, &QPushButton::clicked, this, [this] { downloading_.interrupt(Interruption::stop); });
    connect(file, &QPushButton::clicked, this, &GetModelPage::ask_for_model_file);
    connect(folder, &QPushButton::clicked, this, &GetModelPage::ask_for_model_folder);
    update_controls();
}

QWidget* GetModelPage::make_suggestions() {
    QBoxLayout* rows = column({}, 12);
    for (const Suggestion& suggestion : suggested_models) {
        const QString repository = to_qt(std::string(suggestion.repository));
        const QString name = without_owner(std::string(suggestion.repository));
        QPushButton* get = named(button("", tr("Download")), "download_suggestion", tr("Download %1").arg(name));
        connect(get, &QPushButton::clicked, this, [this, repository] { download(repository); });
        const QStringList facts{suggestion.converses ? tr("Answers questions") : tr("Continues text"),
                                data_size(suggestion.bytes),
                                tr("%1 licence").arg(to_qt(std::string(suggestion.licence)))};
        rows->addLayout(row({{column({{label(name)}, {label(facts.join("  ·  "), Look::faint)}}, 2), 1}, {get}}));
    }
    return card(rows);
}

void GetModelPage::open_models(const std::vector<std::filesystem::path>& paths) {
    Q_EMIT wants_attention();
    unopened_.assign(paths.begin(), paths.end());
    open_next();
}

/// Only the last is announced, since that leads away from this page and from any error on it.
void GetModelPage::open_next() {
    const request::AddModel request{unopened_.front()};
    unopened_.pop_front();
    follow(opening_, request, [this](const ImportedModel& model) {
        if (unopened_.empty()) {
            Q_EMIT model_added(model);
        } else {
            open_next();
        }
    });
}

void GetModelPage::open_chosen(const QString& path) {
    if (!path.isEmpty()) open_models({std::filesystem::path(path.toStdString())});
}

void GetModelPage::ask_for_model_file() {
    open_chosen(QFileDialog::getOpenFileName(
        this, tr("Open a model"), {},
        tr("Models (*.gguf *.zip *.safetensors *.safetensors.index.json);;All files (*)")));
}

void GetModelPage::ask_for_model_folder() {
    open_chosen(QFileDialog::getExistingDirectory(this, tr("Open a Hugging Face folder")));
}

void GetModelPage::download(const QString& repository) {
    follow(downloading_, request::Pull{repository.toStdString()},
           [this](const ImportedModel& model) { Q_EMIT model_added(model); });
    meter_->show_progress({});
}

void GetModelPage::follow(LatestJob& job, Request request, const std::function<void(const ImportedModel&)>& on_added) {
    error_->report({});
    job.post(std::move(request),
             on_events([this](const event::Progressed& event) { meter_->show_progress(event.progress); },
                       [on_added](const event::ModelAdded& added) { on_added(added.model); },
                       [this](const event::Ended& ended) {
                           error_->report(ended.error);
                           update_controls();
                       }));
    update_controls();
}

void GetModelPage::update_controls() {
    const bool is_downloading = downloading_.is_running();
    suggestions_->setEnabled(!is_downloading);
    download_->setEnabled(!is_downloading && !repository_->text().trimmed().isEmpty());
    cancel_->setVisible(is_downloading);
    if (!is_downloading) meter_->hide();
}

}  // namespace parrotlet::window
