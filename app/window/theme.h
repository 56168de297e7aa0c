// The window's colours and styles, in light and dark.
#pragma once

#include <QColor>
#include <QObject>
#include <array>

namespace parrotlet::window {

struct Colours {
    QColor window, sidebar, card, border, selection;
    QColor text, faint_text;
    QColor accent, on_accent;
    QColor error, error_background;
    /// For curves and experts, in turn. They are Okabe and Ito's, which colour-blind users can tell apart.
    std::array<QColor, 8> series;

    [[nodiscard]] QColor of_series(size_t index) const { return series.at(index % series.size()); }
    /// Part of the way from the card's colour to another, for something behind text.
    [[nodiscard]] QColor tint(const QColor& colour, double share) const;
};

/// Those in use. A widget that paints with them itself gets a `PaletteChange` event when they change.
const Colours& colours();

/// For what is saved or printed.
const Colours& paper_colours();

enum class Appearance : std::uint8_t { system, light, dark };

class Theme : public QObject {
    Q_OBJECT

public:
    explicit Theme(Appearance appearance);

    void set_appearance(Appearance appearance);
    /// Once the window is built. Before that, Qt would style a widget again each time that one above it got a parent.
    static void apply_style_sheet();

private:
    Appearance appearance_;
    bool system_is_dark_;
};

}  // namespace parrotlet::window
