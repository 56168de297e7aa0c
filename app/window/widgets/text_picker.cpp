#include "app/window/widgets/text_picker.h"

#include <QApplication>
#include <QClipboard>
#include <QFileDialog>

#include "app/window/strings.h"

namespace parrotlet::window {
namespace {

void add_encodings(QComboBox& list) {
    const std::initializer_list<std::pair<QString, QString>> encodings{
        {"UTF-8", TextPicker::tr("Unicode")},         {"UTF-16LE", TextPicker::tr("Unicode")},
        {"UTF-16BE", TextPicker::tr("Unicode")},      {"windows-1252", TextPicker::tr("Western")},
        {"macintosh", TextPicker::tr("Western")},     {"windows-1250", TextPicker::tr("Central European")},
        {"windows-1251", TextPicker::tr("Cyrillic")}, {"KOI8-R", TextPicker::tr("Cyrillic")},
        {"windows-1253", TextPicker::tr("Greek")},    {"windows-1254", TextPicker::tr("Turkish")},
        {"windows-1255", TextPicker::tr("Hebrew")},   {"windows-1256", TextPicker::tr("Arabic")},
        {"windows-1257", TextPicker::tr("Baltic")},   {"windows-1258", TextPicker::tr("Vietnamese")},
        {"windows-874", TextPicker::tr("Thai")},      {"GB18030", TextPicker::tr("Chinese")},
        {"Big5", TextPicker::tr("Chinese")},          {"Shift_JIS", TextPicker::tr("Japanese")},
        {"EUC-JP", TextPicker::tr("Japanese")},       {"EUC-KR", TextPicker::tr("Korean")}};
    for (const auto& [name, script] : encodings) list.addItem(TextPicker::tr("%1 (%2)").arg(script, name), name);
    list.setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    list.setMinimumContentsLength(13);
}

}  // namespace

TextSource text_source_of(const QMimeData& data) {
    TextSource source;
    for (const QUrl& url : data.urls()) {
        if (url.isLocalFile()) source.files.emplace_back(url.toLocalFile().toStdString());
    }
    if (!data.hasUrls()) source.pasted = data.text().toStdString();
    return source;
}

TextSource ask_for_files(QWidget* parent) {
    TextSource source;
    for (const QString& file : QFileDialog::getOpenFileNames(parent, TextPicker::tr("Choose text to learn from"), {},
                                                             TextPicker::tr("Text (*.txt *.md);;All files (*)"))) {
        source.files.emplace_back(file.toStdString());
    }
    return source;
}

TextPicker::TextPicker(EngineBridge& engine)
    : reading_(engine, this),
      summary_(paragraph(tr("No text yet"), Look::heading)),
      skipped_(paragraph({}, Look::faint)),
      encoding_(named(new QComboBox, "encoding", tr("Encoding"))),
      error_(new ErrorNotice("text_error")),
      preview_(named(new QPlainTextEdit, "preview", tr("The beginning of the text"))) {
    QPushButton* files = button("choose_files", tr("&Files…"));
    QPushButton* folder = button("choose_folder", tr("F&older…"));
    QPushButton* paste = button("paste", tr("&Paste"));
    QPushButton* sample = button("choose_sample", tr("Sa&mple stories"));
    connect(files, &QPushButton::clicked, this, [this] { choose(ask_for_files(this)); });
    connect(folder, &QPushButton::clicked, this, [this] {
        const QString chosen = QFileDialog::getExistingDirectory(this, tr("Choose a folder of text files"));
        if (!chosen.isEmpty()) choose({.files = {chosen.toStdString()}});
    });
    connect(paste, &QPushButton::clicked, this, [this] {
        const QMimeData* clipboard = QApplication::clipboard()->mimeData();
        const TextSource source = clipboard != nullptr ? text_source_of(*clipboard) : TextSource{};
        if (source.empty()) error_->report(tr("There is no text on the clipboard").toStdString());
        choose(source);
    });
    connect(sample, &QPushButton::clicked, this, [this] { choose({.stories = true}); });

    add_encodings(*encoding_);
    encoding_->setToolTip(tr("How the files were saved. Try another if the text is refused or looks wrong."));
    connect(encoding_, &QComboBox::activated, this, &TextPicker::read);
    preview_->setReadOnly(true);
    preview_->setHorizontalScrollBarPolicy(
        Qt::ScrollBarAlwaysOff);  // A space at the end of a wrapped line would bring it out.
    preview_->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    preview_->setPlaceholderText(tr("Drop files or a folder here. A book's worth of text is a good start."));
    preview_->document()->setDocumentMargin(0);
    setLayout(column({{row({{files}, {folder}, {paste}, {sample}, spring})},
                      {card(column({{row({{summary_, 1}, {encoding_}})}, {skipped_}, {error_}, {preview_, 1}})), 1}},
                     10));
    encoding_->hide();
    skipped_->hide();
}

void TextPicker::choose(TextSource source) {
    if (source.empty()) return;
    source_ = std::move(source);
    encoding_->setCurrentIndex(0);
    encoding_->setVisible(!source_.files.empty());
    read();
}

QString TextPicker::title() const {
    if (source_.stories) return tr("stories");
    const std::filesystem::path first = source_.files.empty() ? "" : source_.files.front();
    const QString stem =
        to_qt((first.has_filename() ? first : first.parent_path()).stem().string()).left(60).simplified();
    return stem.isEmpty() ? tr("my text") : stem;
}

void TextPicker::read() {
    source_.encoding = encoding_->currentIndex() == 0 ? "" : encoding_->currentData().toString().toStdString();
    bytes_ = 0;
    summary_->setText(tr("Reading…"));
    skipped_->hide();
    error_->report({});
    preview_->clear();
    reading_.post(request::PreviewText{source_}, on_events([this](const event::TextRead& text) { show_text(text); },
                                                           [this](const event::Ended& ended) {
                                                               if (bytes_ == 0)
                                                                   summary_->setText(tr("This text cannot be used"));
                                                               error_->report(ended.error);
                                                               Q_EMIT changed();
                                                           }));
    Q_EMIT changed();
}

void TextPicker::show_text(const event::TextRead& text) {
    bytes_ = text.bytes;
    summary_->setText(text.documents == 1
                          ? tr("%1 of text").arg(data_size(bytes_))
                          : tr("%1 in %2 documents").arg(data_size(bytes_), whole_number(text.documents)));
    preview_->setPlainText(to_qt(text.beginning));

    constexpr qsizetype most_named = 5;
    QStringList names;
    for (const std::filesystem::path file : text.skipped) names << to_qt(file.filename().string());
    if (names.size() > most_named) names = names.first(most_named) << tr("and %1 more").arg(names.size() - most_named);
    skipped_->setText(tr("Left out, as empty or not .txt or .md: %1").arg(names.join(", ")));
    skipped_->setVisible(!names.empty());
}

}  // namespace parrotlet::window
