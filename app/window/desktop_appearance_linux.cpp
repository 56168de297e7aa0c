// Asks the desktop's portal, over D-Bus.
#include <QDBusConnection>
#include <QDBusPendingReply>
#include <QDBusVariant>

#include "app/window/desktop_appearance.h"

namespace parrotlet::window {
namespace {

constexpr auto service = "org.freedesktop.portal.Desktop";
constexpr auto object_path = "/org/freedesktop/portal/desktop";
constexpr auto settings = "org.freedesktop.portal.Settings";
constexpr auto scheme_group = "org.freedesktop.appearance";
constexpr auto scheme_key = "color-scheme";
constexpr unsigned prefers_dark = 1, prefers_light = 2;

class Portal : public QObject {
    Q_OBJECT

public:
    Portal(QObject* owner, std::function<void(bool)> on_answer) : QObject(owner), on_answer_(std::move(on_answer)) {
        QDBusConnection bus = QDBusConnection::sessionBus();
        bus.connect(service, object_path, settings, "SettingChanged", this,
                    SLOT(note_change(QString, QString, QDBusVariant)));
        QDBusMessage question = QDBusMessage::createMethodCall(service, object_path, settings, "Read");
        question.setArguments({scheme_group, scheme_key});
        connect(new QDBusPendingCallWatcher(bus.asyncCall(question), this), &QDBusPendingCallWatcher::finished, this,
                [this](const QDBusPendingCallWatcher* answer) { note_answer(*answer); });
    }

private Q_SLOTS:
    /// GNOME goes from dark to light by giving up its preference.
    void note_change(const QString& group, const QString& key, const QDBusVariant& value) {
        if (group == scheme_group && key == scheme_key) on_answer_(value.variant().toUInt() == prefers_dark);
    }

private:
    void note_answer(const QDBusPendingReply<QDBusVariant>& reply) {
        if (!reply.isValid()) return;
        const unsigned scheme = reply.value().variant().value<QDBusVariant>().variant().toUInt();  // Wrapped twice.
        if (scheme == prefers_dark || scheme == prefers_light) on_answer_(scheme == prefers_dark);
    }

    std::function<void(bool)> on_answer_;
};

}  // namespace

void follow_desktop_appearance(QObject* owner, std::function<void(bool is_dark)> on_answer) {
    new Portal(owner, std::move(on_answer));
}

}  // namespace parrotlet::window

#include "desktop_appearance_linux.moc"
