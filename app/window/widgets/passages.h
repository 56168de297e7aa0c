// A list of texts that a model has continued, each with what it was given set apart from what it wrote.
#pragma once

#include <QTextEdit>

namespace parrotlet::window {

struct Passage {
    QString caption;  ///< May be empty.
    QString given;
    QString written;
};

class Passages : public QTextEdit {
public:
    Passages();

    void set_passages(std::vector<Passage> passages);
    /// These two keep the end in view, unless the reader has scrolled away from it.
    void add(const Passage& passage);
    void extend_last(const QString& written);

protected:
    void changeEvent(QEvent* event) override;

private:
    void write(const Passage& passage);
    void rewrite();

    std::vector<Passage> passages_;
    bool follows_end_ = false;
};

}  // namespace parrotlet::window
