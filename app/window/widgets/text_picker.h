// Chooses the text to learn from, and shows it as the model will read it.
#pragma once

#include <QComboBox>
#include <QMimeData>
#include <QPlainTextEdit>

#include "app/window/engine_bridge.h"
#include "app/window/widgets/parts.h"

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
    /// Zero until the text has been read.
    [[nodiscard]] size_t bytes() const { return bytes_; }
    /// There is a text, and so far nothing is wrong with it.
    [[nodiscard]] bool is_usable() const { return bytes_ > 0 || reading_.is_running(); }
    /// A name for a run on this text.
    [[nodiscard]] QString title() const;

Q_SIGNALS:
    void changed();

private:
    void read();
    void show_text(const event::TextRead& text);

    TextSource source_;
    size_t bytes_ = 0;
    LatestJob reading_;
    QLabel* summary_;
    QLabel* skipped_;
    QComboBox* encoding_;
    ErrorNotice* error_;
    QPlainTextEdit* preview_;
};

}  // namespace parrotlet::window
