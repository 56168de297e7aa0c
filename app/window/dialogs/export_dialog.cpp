#include "app/window/dialogs/export_dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QFileDialog>
#include <QFontDatabase>
#include <QRegularExpression>
#include <QStandardPaths>

#include "app/window/dialogs/questions.h"
#include "engine/store/library.h"

namespace parrotlet::window {
namespace {

/// A run's name can be anything, such as "../x".
QString suggested_path(QString title) {
    static const QRegularExpression awkward(R"([^\w.-]+|^[.-]+)", QRegularExpression::UseUnicodePropertiesOption);
    const QString name = title.replace(awkward, " ").simplified().left(60).replace(' ', '-');
    const QDir documents(QStandardPaths::writableLocation(QStandardPaths::DocumentsLocation));
    return (documents.exists() ? documents : QDir::home()).filePath(name.isEmpty() ? "model" : name);
}

QLayout* command_row(const QString& program, const QString& line) {
    auto* text = named(new QLineEdit(line), "command", ExportDialog::tr("The command for %1").arg(program));
    text->setReadOnly(true);
    text->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    text->setCursorPosition(0);
    QPushButton* copy = named(button("", ExportDialog::tr("Copy")), "copy_command",
                              ExportDialog::tr("Copy the command for %1").arg(program));
    copy->setAutoDefault(false);
    QObject::connect(copy, &QPushButton::clicked, text, [line] { QApplication::clipboard()->setText(line); });
    return column({{label(ExportDialog::tr("To run it in %1").arg(program), Look::faint)}, {row({{text, 1}, {copy}})}},
                  4);
}

}  // namespace

ExportDialog::ExportDialog(EngineBridge& engine, std::string model, const QString& title,
                           const std::vector<Checkpoint>& checkpoints, bool has_adapter, QWidget* parent)
    : QDialog(parent),
      exporting_(engine, this),
      model_(std::move(model)),
      form_(new QWidget),
      checkpoint_(named(new QComboBox, "export_checkpoint", tr("Checkpoint"))),
      format_(named(new QComboBox, "export_format", tr("Format"))),
      type_(named(new QComboBox, "export_type", tr("Type of the weights"))),
      destination_(named(new QLineEdit(suggested_path(title)), "export_destination", tr("Where to save it"))),
      meter_(new WorkMeter),
      error_(new ErrorNotice("export_error")),
      report_(column({}, 12)),
      close_(button("close_export", tr("Cancel"))),
      start_(primary_button("start_export", tr("&Export"))) {
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle(tr("Export"));
    format_->addItem(tr("GGUF, for llama.cpp and Ollama"), "gguf");
    format_->addItem(tr("Hugging Face folder, for transformers"), "hf");
    if (has_adapter) format_->addItem(tr("The LoRA adapter alone, for PEFT"), "peft");
    list_checkpoints(checkpoints);
    follow_format();

    QPushButton* choose = button("browse_export", tr("&Browse…"));
    auto* fields = new QFormLayout(form_);
    fields->setContentsMargins({});
    fields->setSpacing(10);
    fields->addRow(tr("&Checkpoint"), checkpoint_);
    fields->addRow(tr("&Format"), format_);
    fields->addRow(tr("&Weights"), type_);
    fields->addRow(tr("Save as"), row({{destination_, 1}, {choose}}));
    fields->setRowVisible(checkpoint_, !checkpoints.empty());
    QLabel* heading = paragraph(tr("Export “%1”").arg(title), Look::heading);
    heading->setMinimumWidth(fontMetrics().height() * 34);
    set_page_layout(
        this, column({{heading}, {form_}, {meter_}, {error_}, {report_}, {row({spring, {close_}, {start_}})}}, 14));
    layout()->setSizeConstraint(QLayout::SetFixedSize);
    start_->setDefault(true);

    connect(format_, &QComboBox::currentIndexChanged, this, &ExportDialog::follow_format);
    connect(choose, &QPushButton::clicked, this, &ExportDialog::browse);
    connect(close_, &QPushButton::clicked, this, &ExportDialog::reject);
    connect(start_, &QPushButton::clicked, this, &ExportDialog::start);
}

void ExportDialog::reject() {
    exporting_.is_running() ? exporting_.interrupt(Interruption::stop) : QDialog::reject();
}

bool ExportDialog::is_gguf() const {
    return format_->currentData() == "gguf";
}

/// The best and the last are asked for by those names, since training may move them before the export starts.
void ExportDialog::list_checkpoints(const std::vector<Checkpoint>& checkpoints) {
    if (checkpoints.empty()) return;
    const auto add = [this](const QString& name, const Checkpoint& checkpoint, const QString& suffix) {
        const QString score =
            checkpoint.bits_per_byte ? tr(", %1 bits/byte").arg(decimal(*checkpoint.bits_per_byte, 2)) : QString();
        checkpoint_->addItem(name.arg(whole_number(checkpoint.at.step)) + score, suffix);
    };
    add(tr("The best: step %1"), best_of(checkpoints), "");
    add(tr("The last: step %1"), checkpoints.back(), "@last");
    for (const Checkpoint& each : checkpoints) {
        if (each.kept) add(tr("Step %1"), each, QString("@%1").arg(each.at.step));
    }
}

void ExportDialog::follow_format() {
    type_->clear();
    type_->addItem(tr("f32: exact"), "f32");
    if (format_->currentData() != "peft") type_->addItem(tr("f16: half the size, and all but exact"), "f16");
    QString path = destination_->text();
    if (path.endsWith(".gguf")) path.chop(5);
    if (is_gguf()) {
        type_->addItem(tr("q8_0: a quarter of the size, and very close"), "q8_0");
        type_->addItem(tr("q4_0: the smallest, and noticeably worse"), "q4_0");
        type_->setCurrentIndex(1);
        path += ".gguf";
    }
    destination_->setText(path);
}

void ExportDialog::browse() {
    // The question about replacing comes when the export starts, wherever the path came from.
    const QString path = QFileDialog::getSaveFileName(this, tr("Export as"), destination_->text(),
                                                      is_gguf() ? tr("GGUF (*.gguf)") : QString(), nullptr,
                                                      QFileDialog::DontConfirmOverwrite);
    if (!path.isEmpty()) destination_->setText(is_gguf() && !path.endsWith(".gguf") ? path + ".gguf" : path);
}

void ExportDialog::start() {
    QString path = destination_->text().trimmed();
    if (path.isEmpty()) {
        error_->report(tr("Choose where to save it").toStdString());
        return;
    }
    if (path.startsWith("~/")) path.remove(0, 2);
    ExportOptions options{.destination = QDir::home().absoluteFilePath(path).toStdString(),
                          .format = is_gguf()                          ? ExportFormat::gguf
                                    : format_->currentData() == "peft" ? ExportFormat::peft
                                                                       : ExportFormat::hugging_face,
                          .type = std::ranges::find(element_formats(), type_->currentData().toString().toStdString(),
                                                    &ElementFormat::name)
                                      ->type};
    if (const std::filesystem::path obstacle = options.obstacle(); !obstacle.empty()) {
        const QString file = to_qt(obstacle.string());
        const QString in_a_folder = tr("A model's files in it are replaced, its README among them. Other files stay.");
        options.replaces = is_gguf() ? confirm_replacing(this, file) : confirm_replacing(this, file, in_a_folder);
        if (!options.replaces) return;
    }
    error_->report({});
    exporting_.post(
        request::Export{.model = model_ + checkpoint_->currentData().toString().toStdString(), .options = options},
        on_events([this](const event::Progressed& event) { meter_->show_progress(event.progress); },
                  [this](const event::Exported& exported) { show_report(exported.report); },
                  [this](const event::Ended& ended) {
                      error_->report(ended.error);
                      update_controls();
                  }));
    meter_->show_progress({});
    update_controls();
}

void ExportDialog::show_report(const ExportReport& report) {
    const double change = report.cost();
    QStringList lines{tr("Saved %1 (%2), and checked it by reading it back.")
                          .arg(to_qt(report.path.string()), data_size(report.bytes))};
    lines << (report.type == ElementType::f32
                  ? tr("Its predictions are the same as before.")
                  : tr("In %1, its loss on %2 is %3, against %4 before (%5 nats a token).")
                        .arg(to_qt(std::string(format_of(report.type).name)), to_qt(report.text_name),
                             decimal(report.loss_after, 4), decimal(report.loss_before, 4),
                             (change < 0 ? "" : "+") + decimal(change, 4)));
    for (const std::string& note : report.notes) lines << to_qt(note);
    QLabel* summary = paragraph(lines.join('\n'));
    summary->setObjectName("export_report");
    summary->setTextInteractionFlags(Qt::TextSelectableByMouse);
    report_->addWidget(summary);
    for (const auto& [program, line] : report.commands) report_->addLayout(command_row(to_qt(program), to_qt(line)));
    form_->hide();
    start_->hide();
    close_->setText(tr("Close"));
    close_->setFocus();
}

void ExportDialog::update_controls() {
    form_->setEnabled(!exporting_.is_running());
    start_->setEnabled(!exporting_.is_running());
    meter_->setVisible(exporting_.is_running());
}

}  // namespace parrotlet::window
