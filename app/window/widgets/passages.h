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

protected:
    void changeEvent(QEvent* event) override;

private:
    void write(const Passage& passage);
    void rewrite();

    std::vector<Passage> passages_;
};

}  // namespace parrotlet::window
