// Chooses the text to learn from, and shows it as the model will read it.
#pragma once

#include <QComboBox>
#include <QMimeData>
#include <QTabWidget>

#include "app/window/engine_bridge.h"
#include "app/window/widgets/column_picker.h"
#include "app/window/widgets/passages.h"
#include "app/window/widgets/work_meter.h"

namespace parrotlet::window {

/// The files or the text that was dropped or pasted. Empty if it is neither.
TextSource text_source_of(const QMimeData& data);

/// Empty if the user cancels.
TextSource ask_for_files(QWidget* parent);

class TextPicker : public QWidget {
    Q_OBJECT

public:
    explicit TextPicker(EngineBridge& engine);

    /// Ignores an empty source.
    void choose(TextSource source);

    [[nodiscard]] const TextSource& source() const { return source_; }
    /// It has no documents until the text has been read.
    [[nodiscard]] const Survey& survey() const { return survey_; }
    /// Of the plan, whose tokenizer may be another than the one that the preview assumed.
    void show_tokens(size_t tokens);
    /// There is a text, and so far nothing is wrong with it.
    [[nodiscard]] bool is_usable() const { return survey_.documents > 0 || reading_.is_running(); }
    /// A name for a run on this text.
    [[nodiscard]] QString title() const;

Q_SIGNALS:
    void changed();

private:
    QMenu* make_samples_menu();
    void download(const std::string& corpus);
    void start(Request request, const EventHandler& on_result);
    void read();
    void show_text(const event::TextRead& text);

    TextSource source_;
    Survey survey_;
    LatestJob reading_;
    QLabel* summary_;
    QLabel* details_;
    ColumnPicker* columns_;
    WorkMeter* meter_;
    QPushButton* cancel_;
    QComboBox* encoding_;
    ErrorNotice* error_;
    QTabWidget* tabs_;
    Passages* preview_;
    Passages* left_out_;
};

}  // namespace parrotlet::window
