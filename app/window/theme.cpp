#include "app/window/theme.h"

#include <QApplication>
#include <QFile>
#include <QPalette>
#include <cmath>

#include "app/window/desktop_appearance.h"

namespace parrotlet::window {
namespace {

constexpr Colours light{
    .window = QColor(0xF7, 0xF8, 0xF7),
    .sidebar = QColor(0xEC, 0xEF, 0xED),
    .card = QColor(0xFF, 0xFF, 0xFF),
    .border = QColor(0xD8, 0xDD, 0xDA),
    .selection = QColor(0xD3, 0xE6, 0xDC),
    .text = QColor(0x1B, 0x21, 0x1E),
    .faint_text = QColor(0x5F, 0x6A, 0x64),
    .accent = QColor(0x14, 0x77, 0x4E),
    .on_accent = QColor(0xFF, 0xFF, 0xFF),
    .error = QColor(0x9C, 0x1F, 0x18),
    .error_background = QColor(0xFC, 0xEB, 0xE9),
    .series = {QColor(0x00, 0x72, 0xB2), QColor(0xD5, 0x5E, 0x00), QColor(0x00, 0x9E, 0x73), QColor(0xCC, 0x79, 0xA7),
               QColor(0xE6, 0x9F, 0x00), QColor(0x56, 0xB4, 0xE9), QColor(0xA8, 0x9A, 0x00), QColor(0x55, 0x55, 0x55)}};

constexpr Colours dark{
    .window = QColor(0x19, 0x1C, 0x1B),
    .sidebar = QColor(0x12, 0x15, 0x14),
    .card = QColor(0x22, 0x26, 0x24),
    .border = QColor(0x37, 0x3D, 0x3A),
    .selection = QColor(0x24, 0x41, 0x34),
    .text = QColor(0xE7, 0xEB, 0xE9),
    .faint_text = QColor(0x9A, 0xA5, 0x9F),
    .accent = QColor(0x57, 0xC9, 0x93),
    .on_accent = QColor(0x0B, 0x1F, 0x15),
    .error = QColor(0xFF, 0xB4, 0xAB),
    .error_background = QColor(0x44, 0x22, 0x1F),
    .series = {QColor(0x56, 0xB4, 0xE9), QColor(0xF5, 0x8A, 0x3C), QColor(0x2E, 0xC4, 0x9A), QColor(0xDE, 0x92, 0xBC),
               QColor(0xF0, 0xE4, 0x42), QColor(0x5C, 0x85, 0xE0), QColor(0xC0, 0x8A, 0x4A), QColor(0xBB, 0xBB, 0xBB)}};

const Colours* colours_in_use = nullptr;

QPalette palette_of(const Colours& c) {
    QPalette palette(c.card, c.window);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        palette.setColor(role, c.text);
        palette.setColor(QPalette::Disabled, role, c.faint_text);
    }
    palette.setColor(QPalette::Base, c.card);
    palette.setColor(QPalette::ToolTipBase, c.card);
    palette.setColor(QPalette::PlaceholderText, c.faint_text);
    palette.setColor(QPalette::Highlight, c.accent);
    palette.setColor(QPalette::HighlightedText, c.on_accent);
    return palette;
}

QString style_sheet_of(const Colours& c) {
    QFile file(":/style.qss");
    QString sheet = file.open(QFile::ReadOnly) ? file.readAll() : QByteArray();
    const std::initializer_list<std::pair<QString, QColor>> names{{"sidebar", c.sidebar},
                                                                  {"card", c.card},
                                                                  {"border", c.border},
                                                                  {"selection", c.selection},
                                                                  {"text", c.text},
                                                                  {"faint", c.faint_text},
                                                                  {"accent", c.accent},
                                                                  {"on-accent", c.on_accent},
                                                                  {"hover", c.accent.lighter(112)},
                                                                  {"error", c.error},
                                                                  {"behind-error", c.error_background}};
    for (const auto& [name, colour] : names) sheet.replace('@' + name, colour.name());
    return sheet;
}

}  // namespace

QColor Colours::tint(const QColor& colour, double share) const {
    const auto mix = [&](float from, float to) { return std::lerp(from, to, static_cast<float>(share)); };
    return QColor::fromRgbF(mix(card.redF(), colour.redF()), mix(card.greenF(), colour.greenF()),
                            mix(card.blueF(), colour.blueF()));
}

const Colours& paper_colours() {
    return light;
}

const Colours& colours() {
    return colours_in_use != nullptr ? *colours_in_use : light;
}

Theme::Theme(Appearance appearance)
    : appearance_(appearance), system_is_dark_(QApplication::palette().window().color().lightness() < 128) {
    QApplication::setStyle("Fusion");
    set_appearance(appearance);
    follow_desktop_appearance(this, [this](bool is_dark) {
        system_is_dark_ = is_dark;
        set_appearance(appearance_);
    });
}

void Theme::set_appearance(Appearance appearance) {
    appearance_ = appearance;
    const bool is_dark = appearance == Appearance::system ? system_is_dark_ : appearance == Appearance::dark;
    const Colours* wanted = is_dark ? &dark : &light;
    if (std::exchange(colours_in_use, wanted) == wanted) return;
    QApplication::setPalette(palette_of(*wanted));
    if (!qApp->styleSheet().isEmpty()) apply_style_sheet();
}

void Theme::apply_style_sheet() {
    qApp->setStyleSheet(style_sheet_of(colours()));
}

}  // namespace parrotlet::window
