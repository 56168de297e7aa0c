#include "app/window/widgets/text_picker.h"

#include <QApplication>
#include <QClipboard>
#include <QFileDialog>
#include <QMenu>
#include <QTabBar>
#include <ranges>

#include "app/window/strings.h"
#include "engine/hub/corpora.h"
#include "engine/text/utf8.h"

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

/// What the model is only given is set apart from what it learns to write.
std::vector<Passage> passages_of(const std::vector<Document>& documents) {
    constexpr size_t shown_bytes = 6000;
    const auto shortened = [](std::string_view text) {
        return to_qt(text.substr(0, character_start(text, shown_bytes)));
    };
    std::vector<Passage> passages;
    for (size_t shown = 0, number = 0; const Document& document : documents) {
        if (shown >= shown_bytes || passages.size() >= 100) break;
        shown += document.bytes();
        if (document.messages.empty()) passages.push_back({.written = shortened(document.text).trimmed()});
        Passage passage{.caption = TextPicker::tr("Conversation %1").arg(++number)};
        for (const Message& message : document.messages | std::views::take(40)) {
            if (!message.is_scored()) {
                passage.given += shortened(message.content) + '\n';
                continue;
            }
            passage.written = shortened(message.content);
            passages.push_back(std::exchange(passage, {}));
        }
    }
    return passages;
}

std::vector<Passage> passages_of(const Survey& survey) {
    std::vector<Passage> passages;
    for (const Omission& omission : survey.omissions | std::views::take(1000))
        passages.push_back({.caption = to_qt(omission.place), .written = as_sentence(omission.reason)});
    if (survey.omitted > passages.size())
        passages.push_back({.written = TextPicker::tr("And %1 more, which parrotlet-cli data lists.")
                                           .arg(whole_number(survey.omitted - passages.size()))});
    return passages;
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
    for (const QString& file : QFileDialog::getOpenFileNames(
             parent, TextPicker::tr("Choose text to learn from"), {},
             TextPicker::tr("Text, documents and tables (*.txt *.md *.html *.htm *.pdf *.docx *.epub *.csv *.tsv "
                            "*.json *.jsonl *.zip);;All files (*)"))) {
        source.files.emplace_back(file.toStdString());
    }
    return source;
}

TextPicker::TextPicker(EngineBridge& engine)
    : reading_(engine, this),
      summary_(paragraph(tr("No text yet"), Look::heading)),
      details_(paragraph({}, Look::faint)),
      columns_(new ColumnPicker),
      meter_(new WorkMeter),
      cancel_(button("cancel_reading", tr("Cancel"))),
      encoding_(named(new QComboBox, "encoding", tr("Encoding"))),
      error_(new ErrorNotice("text_error")),
      tabs_(named(new QTabWidget, "text_tabs", tr("What is learned, and what is left out"))),
      preview_(named(new Passages, "preview", tr("The beginning of the text"))),
      left_out_(named(new Passages, "left_out", tr("What is left out"))) {
    QPushButton* files = button("choose_files", tr("&Files…"));
    QPushButton* folder = button("choose_folder", tr("F&older…"));
    QPushButton* paste = button("paste", tr("&Paste"));
    QPushButton* sample = button("choose_sample", tr("Sa&mples"));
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
    sample->setMenu(make_samples_menu());
    connect(cancel_, &QPushButton::clicked, this, [this] { reading_.interrupt(Interruption::stop); });
    connect(columns_, &ColumnPicker::chosen, this, [this](const std::vector<std::string>& columns) {
        source_.columns = columns;
        read();
    });

    add_encodings(*encoding_);
    encoding_->setToolTip(tr("How the files were saved. Try another if the text is refused or looks wrong."));
    connect(encoding_, &QComboBox::activated, this, &TextPicker::read);
    preview_->setPlaceholderText(
        tr("Drop files or a folder here: text, code, web pages, PDF, Word, EPUB, or questions and answers as CSV or "
           "JSON."));
    tabs_->addTab(preview_, tr("What it learns"));
    tabs_->addTab(left_out_, {});
    setLayout(column({{row({{files}, {folder}, {paste}, {sample}, spring})},
                      {card(column({{row({{summary_, 1}, {encoding_}, {cancel_}})},
                                    {details_},
                                    {columns_},
                                    {meter_},
                                    {error_},
                                    {tabs_, 1}})),
                       1}},
                     10));
    for (QWidget* part : std::initializer_list<QWidget*>{encoding_, cancel_, details_, columns_, tabs_->tabBar()})
        part->hide();
}

QMenu* TextPicker::make_samples_menu() {
    auto* menu = new QMenu(this);
    menu->setToolTipsVisible(true);
    menu->addAction(tr("&Stories"), this, [this] { choose({.sample = BuiltIn::stories}); })
        ->setObjectName("sample_stories");
    menu->addAction(tr("&Conversations: sums and questions"), this,
                    [this] { choose({.sample = BuiltIn::conversations}); })
        ->setObjectName("sample_conversations");
    menu->addSeparator();
    for (const PublicCorpus& corpus : public_corpora) {
        QAction* action = menu->addAction(
            tr("Download %1: %2, %3").arg(to_qt(corpus.title), data_size(corpus.bytes), to_qt(corpus.licence)), this,
            [this, &corpus] { download(std::string(corpus.name)); });
        action->setObjectName(to_qt(corpus.name));
        action->setToolTip(tr("From %1").arg(to_qt(corpus.source)));
    }
    return menu;
}

void TextPicker::choose(TextSource source) {
    if (source.empty()) return;
    source_ = std::move(source);
    columns_->hide();
    encoding_->setCurrentIndex(std::max(encoding_->findData(to_qt(source_.encoding)), 0));
    encoding_->setVisible(!source_.files.empty());
    read();
}

QString TextPicker::title() const {
    if (source_.sample != BuiltIn::none)
        return source_.sample == BuiltIn::stories ? tr("stories") : tr("sums and questions");
    const std::filesystem::path first = source_.files.empty() ? "" : source_.files.front();
    const QString stem =
        to_qt((first.has_filename() ? first : first.parent_path()).stem().string()).left(60).simplified();
    return stem.isEmpty() ? tr("my text") : stem;
}

void TextPicker::download(const std::string& corpus) {
    columns_->hide();
    start(request::FetchCorpus{corpus}, on_events([this](const event::CorpusFetched& fetched) {
              QMetaObject::invokeMethod(
                  this, [this, fetched] { choose({.files = {fetched.path}}); }, Qt::QueuedConnection);
          }));
    summary_->setText(tr("Downloading…"));
}

void TextPicker::read() {
    source_.encoding = encoding_->currentIndex() == 0 ? "" : encoding_->currentData().toString().toStdString();
    start(request::PreviewText{.text = source_}, on_events([this](const event::TextRead& text) { show_text(text); }));
    summary_->setText(tr("Reading…"));
}

void TextPicker::start(Request request, const EventHandler& on_result) {
    survey_ = {};
    details_->hide();
    error_->report({});
    preview_->set_passages({});
    tabs_->setCurrentWidget(preview_);
    tabs_->tabBar()->hide();
    const auto on_progress = [this](const event::Progressed& event) {
        meter_->show_progress(event.progress);
        cancel_->show();
    };
    const auto on_end = [this](const event::Ended& ended) {
        meter_->hide();
        cancel_->hide();
        if (ended.cancelled || !ended.error.empty()) {
            survey_ = {};
            details_->hide();
            summary_->setText(ended.cancelled ? tr("Cancelled") : tr("This text cannot be used"));
        }
        error_->report(ended.error);
        Q_EMIT changed();
    };
    reading_.post(std::move(request), [on_result, follow = on_events(on_progress, on_end)](const Event& event) {
        on_result(event);
        follow(event);
    });
    Q_EMIT changed();
}

void TextPicker::show_text(const event::TextRead& text) {
    survey_ = text.survey;
    const QString size = data_size(survey_.bytes), count = whole_number(survey_.documents);
    summary_->setText(survey_.conversations == survey_.documents
                          ? (survey_.documents == 1 ? tr("One conversation") : tr("%1 conversations").arg(count))
                      : survey_.documents == 1 ? tr("%1 of text").arg(size)
                                               : tr("%1 in %2 documents").arg(size, count));
    show_tokens(text.tokens);
    columns_->show_tables(survey_.tables);
    preview_->set_passages(passages_of(survey_.beginning));
    left_out_->set_passages(passages_of(survey_));
    tabs_->setTabText(1, tr("Left out (%1)").arg(whole_number(survey_.omitted)));
    tabs_->tabBar()->setVisible(survey_.omitted > 0);
    survey_.omissions.clear();  // Each plan is sent a copy.
}

void TextPicker::show_tokens(size_t tokens) {
    const QString scored = survey_.conversations > 0
                               ? ' ' + tr("It reads what is in colour, and is scored on the replies alone.")
                               : QString();
    details_->setText(tr("About %1 tokens.").arg(compact(tokens)) + scored);
    details_->show();
}

}  // namespace parrotlet::window
