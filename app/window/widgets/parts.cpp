#include "app/window/widgets/parts.h"

#include <QAction>
#include <QEvent>
#include <QListView>
#include <QScrollArea>
#include <QStandardItemModel>

#include "app/window/strings.h"

namespace parrotlet::window {
namespace {

QBoxLayout* box(QBoxLayout::Direction direction, std::initializer_list<Item> items, int spacing) {
    auto* layout = new QBoxLayout(direction);
    layout->setSpacing(spacing);
    layout->setContentsMargins({});
    for (const auto& [content, stretch] : items) {
        if (const auto* widget = std::get_if<QWidget*>(&content)) {
            layout->addWidget(*widget, stretch);
        } else if (const auto* inner = std::get_if<QLayout*>(&content)) {
            layout->addLayout(*inner, stretch);
        } else {
            layout->addStretch(stretch);
        }
    }
    return layout;
}

class WheelFilter : public QObject {
public:
    using QObject::QObject;

    bool eventFilter(QObject* /*watched*/, QEvent* event) override {
        if (event->type() != QEvent::Wheel) return false;
        event->ignore();
        return true;
    }
};

}  // namespace

QLabel* form_heading(const QString& text) {
    QLabel* heading = label(text, Look::caption);
    heading->setContentsMargins(0, 10, 0, 0);
    return heading;
}

void explain(QWidget* widget, const QString& help) {
    widget->setAccessibleDescription(help);
    widget->setToolTip(tooltip_of(help));
}

QString tooltip_of(const QString& text) {
    return "<p>" + text.toHtmlEscaped() + "</p>";  // Only rich text wraps.
}

void add_field(QFormLayout& form, QWidget* field, const char* name, const QString& caption, const QString& help) {
    form.addRow(caption, named(field, name, caption));
    explain(field, help);
    explain(form.labelForField(field), help);
}

void offer_entry(QComboBox& list, int index, bool is_offered) {
    qobject_cast<QListView*>(list.view())->setRowHidden(index, !is_offered);
    // The keys of a closed list pass over only what is disabled.
    qobject_cast<QStandardItemModel*>(list.model())->item(index)->setEnabled(is_offered);
}

void list_layers(QComboBox& list, size_t layers) {
    list.setSizeAdjustPolicy(QComboBox::AdjustToContents);
    while (std::cmp_greater(list.count(), layers)) list.removeItem(list.count() - 1);
    while (std::cmp_less(list.count(), layers))
        list.addItem(QCoreApplication::translate("Parts", "Layer %1").arg(list.count() + 1));
}

QWidget* scrolling(QLayout* content) {
    content->setContentsMargins(0, 0, 6, 0);
    auto* scroller = new QScrollArea;
    scroller->setWidget(new QWidget);
    scroller->widget()->setLayout(content);
    scroller->setWidgetResizable(true);
    scroller->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    scroller->setFocusPolicy(Qt::NoFocus);
    return scroller;
}

void ignore_wheel(QWidget* field) {
    field->setFocusPolicy(Qt::StrongFocus);
    field->installEventFilter(new WheelFilter(field));
}

QLabel* label(const QString& text, Look look) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    if (look == Look::faint) label->setProperty("look", "faint");
    if (look == Look::caption) label->setProperty("look", "caption");
    if (look >= Look::caption) {
        QFont font = label->font();
        font.setWeight(QFont::DemiBold);
        if (look == Look::title) font.setPointSizeF(font.pointSizeF() * 1.6);
        if (look == Look::caption) font.setPointSizeF(font.pointSizeF() * 0.9);
        label->setFont(font);
    }
    return label;
}

QLabel* paragraph(const QString& text, Look look) {
    QLabel* wrapping = label(text, look);
    wrapping->setWordWrap(true);
    wrapping->setMinimumWidth(1);  // Or one long word would widen the window.
    return wrapping;
}

QPushButton* button(const char* name, const QString& text) {
    auto* button = new QPushButton(text);
    button->setObjectName(name);
    return button;
}

QPushButton* primary_button(const char* name, const QString& text) {
    QPushButton* primary = button(name, text);
    primary->setProperty("look", "primary");
    return primary;
}

QPushButton* button_for(const QAction& action) {
    auto* button = new QPushButton(action.text().remove('&'));
    button->setObjectName(action.objectName() + "_button");
    if (action.toolTip() != action.iconText()) explain(button, action.toolTip());
    button->setEnabled(action.isEnabled());
    QObject::connect(button, &QPushButton::clicked, &action, &QAction::trigger);
    QObject::connect(&action, &QAction::enabledChanged, button, &QWidget::setEnabled);
    return button;
}

QBoxLayout* row(std::initializer_list<Item> items, int spacing) {
    return box(QBoxLayout::LeftToRight, items, spacing);
}
QBoxLayout* column(std::initializer_list<Item> items, int spacing) {
    return box(QBoxLayout::TopToBottom, items, spacing);
}

QFrame* card(QLayout* content) {
    auto* frame = new QFrame;
    frame->setProperty("look", "card");
    content->setContentsMargins(14, 12, 14, 12);
    frame->setLayout(content);
    return frame;
}

void set_page_layout(QWidget* page, QLayout* layout) {
    layout->setContentsMargins(24, 18, 24, 20);
    page->setLayout(layout);
}

ErrorNotice::ErrorNotice(const char* name) {
    setObjectName(name);
    setProperty("look", "error");
    setTextFormat(Qt::PlainText);
    setTextInteractionFlags(Qt::TextSelectableByMouse);
    setWordWrap(true);
    setMinimumWidth(1);
    hide();
}

void ErrorNotice::report(const std::string& error) {
    setText(error.empty() ? QString() : as_sentence(error));
    setVisible(!error.empty());
}

}  // namespace parrotlet::window
