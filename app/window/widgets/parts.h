// The small pieces that pages are built from, styled by resources/style.qss. Their text is never read as HTML.
#pragma once

#include <QBoxLayout>
#include <QComboBox>
#include <QFormLayout>
#include <QLabel>
#include <QPushButton>
#include <variant>

namespace parrotlet::window {

enum class Look : std::uint8_t { plain, faint, caption, heading, title };

QLabel* label(const QString& text = {}, Look look = Look::plain);
/// A label that wraps.
QLabel* paragraph(const QString& text = {}, Look look = Look::plain);

/// Over a group of a form's rows.
QLabel* form_heading(const QString& text);

/// `name` is the object's name, by which tests find it.
QPushButton* button(const char* name, const QString& text);
QPushButton* primary_button(const char* name, const QString& text);

/// One that does what the action does, while that is enabled.
QPushButton* button_for(const QAction& action);

/// Lets the wheel scroll the page under a list or a number, where it would change the value unnoticed.
void ignore_wheel(QWidget* field);

/// Fills a list with "Layer 1" and so on. The choice stays if it can.
void list_layers(QComboBox& list, size_t layers);

/// Hides an entry of a list, or shows it again.
void offer_entry(QComboBox& list, int index, bool is_offered);

/// Of content that may be taller than its place.
QWidget* scrolling(QLayout* content);

/// In a tooltip, and to screen readers.
void explain(QWidget* widget, const QString& help);
/// One that wraps, and shows the text as it is.
QString tooltip_of(const QString& text);

/// A field that is named, and explained on itself and on its caption.
void add_field(QFormLayout& form, QWidget* field, const char* name, const QString& caption, const QString& help);

/// Gives a field the name that tests find it by, and the one that screen readers say.
template <class Widget>
Widget* named(Widget* widget, const char* name, const QString& spoken) {
    widget->setObjectName(name);
    widget->setAccessibleName(spoken);
    if (widget->inherits("QComboBox") || widget->inherits("QAbstractSpinBox")) ignore_wheel(widget);
    return widget;
}

/// A widget, a layout, or with neither an empty space, and its share of the room that is left over.
struct Item {
    std::variant<std::monostate, QWidget*, QLayout*> content;
    int stretch = 0;
};
inline const Item spring{.stretch = 1};

QBoxLayout* row(std::initializer_list<Item> items, int spacing = 8);
QBoxLayout* column(std::initializer_list<Item> items, int spacing = 8);
QFrame* card(QLayout* content);
void set_page_layout(QWidget* page, QLayout* layout);

/// For a holder of pages that takes whatever height is left. Otherwise each new text in a label would have Qt wrap
/// every paragraph of every hidden page again.
template <class Holder>
class OfAnyHeight : public Holder {
public:
    [[nodiscard]] bool hasHeightForWidth() const override { return false; }
};

/// Says in place what went wrong. It is hidden while there is nothing to say.
class ErrorNotice : public QLabel {
public:
    explicit ErrorNotice(const char* name);

    /// Takes a message as the engine words it, or an empty one.
    void report(const std::string& error);
};

}  // namespace parrotlet::window
