// The window's colours and styles, in light and dark.
#pragma once

#include <QColor>
#include <QDBusVariant>
#include <QObject>

namespace parrotlet::window {

struct Colours {
    QColor window, sidebar, card, border, selection;
    QColor text, faint_text;
    QColor accent, on_accent;
    QColor error, error_background;
    QColor training, validation;  ///< Blue and orange, which colour-blind users can tell apart.
};

/// Those in use. A widget that paints with them itself gets a `PaletteChange` event when they change.
const Colours& colours();

enum class Appearance : std::uint8_t { system, light, dark };

class Theme : public QObject {
    Q_OBJECT

public:
    explicit Theme(Appearance appearance);

    void set_appearance(Appearance appearance);

private Q_SLOTS:
    void read_portal_setting(const QString& group, const QString& key, const QDBusVariant& value);

private:
    Appearance appearance_;
    bool system_is_dark_;
};

}  // namespace parrotlet::window
