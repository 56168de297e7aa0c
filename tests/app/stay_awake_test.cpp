// On a bus of its own, the test plays logind and the desktop's portal to the real program.
#include <fcntl.h>
#include <poll.h>
#include <QDBusConnection>
#include <QDBusMessage>
#include <QDBusUnixFileDescriptor>
#include <QDBusVirtualObject>
#include <QTest>

#include "tests/app/command_line.h"

namespace parrotlet::test {
namespace {

class Services : public QDBusVirtualObject {
public:
    [[nodiscard]] QString introspect(const QString& /*path*/) const override { return {}; }

    bool handleMessage(const QDBusMessage& message, const QDBusConnection& bus) override {
        const bool is_logind = message.interface().contains("login1");
        if (is_logind) {
            std::array<int, 2> ends{};
            if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
            QDBusUnixFileDescriptor given;
            given.giveFileDescriptor(ends[1]);
            bus.send(message.createReply(QVariant::fromValue(given)));
            lock_ = ends[0];
        }
        calls << QStringList{message.interface(), message.member(), message.signature(),
                             message.arguments().value(is_logind ? 0 : 1).toString()}
                     .join(' ');
        return true;
    }

    /// As logind judges it: by whether anyone still has the other end.
    [[nodiscard]] bool is_inhibited() const {
        pollfd watched{.fd = lock_};
        return poll(&watched, 1, 300) == 0;
    }

    QStringList calls;

private:
    int lock_ = -1;
};

TEST_F(CommandLine, TrainingKeepsTheComputerAwakeUntilItEnds) {
    int count = 0;
    const QCoreApplication application(count, nullptr);
    const QString address = QString("unix:path=") + (scratch / "bus").c_str();
    const std::string rules = R"(<busconfig><listen>)" + address.toStdString() + R"(</listen><policy context="default">
        <allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>)";
    QProcess daemon;
    daemon.start("dbus-daemon", {"--print-address", "--config-file", scratch.write("bus.conf", rules).c_str()});
    ASSERT_TRUE(daemon.waitForReadyRead());
    QDBusConnection bus = QDBusConnection::connectToBus(address, "test");
    Services services;
    ASSERT_TRUE(bus.registerService("org.freedesktop.login1") && bus.registerService("org.freedesktop.portal.Desktop"));
    ASSERT_TRUE(bus.registerVirtualObject("/org/freedesktop", &services, QDBusConnection::SubPath));
    for (const char* variable : {"DBUS_SYSTEM_BUS_ADDRESS", "DBUS_SESSION_BUS_ADDRESS"})
        environment.insert(variable, address);

    const auto training = start_endless_training();
    ASSERT_TRUE(QTest::qWaitFor([&] { return services.calls.size() == 2; }, 60'000));
    EXPECT_THAT(services.calls, testing::UnorderedElementsAre("org.freedesktop.login1.Manager Inhibit ssss idle",
                                                              "org.freedesktop.portal.Inhibit Inhibit sua{sv} 4"));
    EXPECT_TRUE(services.is_inhibited());
    training->kill();
    finish(*training);
    EXPECT_FALSE(services.is_inhibited());
    daemon.terminate();
    daemon.waitForFinished();
}

}  // namespace
}  // namespace parrotlet::test
