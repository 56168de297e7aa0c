#include "app/window/pages/welcome_page.h"

#include "app/window/widgets/text_picker.h"

namespace parrotlet::window {
namespace {

QLabel* centred(QLabel* label) {
    label->setAlignment(Qt::AlignCenter);
    return label;
}

}  // namespace

WelcomePage::WelcomePage() {
    QPushButton* files = button("welcome_files", tr("&Choose files…"));
    QPushButton* sample = primary_button("welcome_sample", tr("&Try the sample stories"));
    connect(files, &QPushButton::clicked, this, [this] { Q_EMIT text_chosen(ask_for_files(this)); });
    connect(sample, &QPushButton::clicked, this, [this] { Q_EMIT text_chosen({.sample = BuiltIn::stories}); });

    QPushButton* ready_made = button("welcome_model", tr("&Get a ready-made model"));
    connect(ready_made, &QPushButton::clicked, this, &WelcomePage::model_wanted);

    auto* target = new QFrame;
    target->setProperty("look", "drop");
    target->setLayout(
        column({{centred(label(tr("Drop text here"), Look::heading))},
                {centred(paragraph(tr("A novel, your notes, song lyrics: files or a whole folder."), Look::faint))},
                {row({spring, {files}, spring})}},
               12));
    target->layout()->setContentsMargins(24, 48, 24, 48);

    auto* icon = centred(new QLabel);
    icon->setPixmap(QIcon(":/parrotlet.svg").pixmap(QSize(88, 88), devicePixelRatio()));
    QBoxLayout* content =
        column({spring,
                {icon},
                {centred(label(tr("Teach a small GPT to write like you"), Look::title))},
                {centred(paragraph(tr("Give it some text and a minute. Watch it learn, and talk to it as it does.\n"
                                      "Everything stays on this computer."),
                                   Look::faint))},
                {target},
                {row({spring, {label(tr("No text at hand?"), Look::faint)}, {sample}, {ready_made}, spring}, 12)},
                spring},
               20);
    set_page_layout(this, row({spring, {content, 4}, spring}));
    setFocusProxy(sample);
}

}  // namespace parrotlet::window
