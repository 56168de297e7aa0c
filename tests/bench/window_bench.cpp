// Times the real window while it trains, and prints the figures as one JSON object.
//
//   window_bench TEXT_FILE STEPS
#include <QApplication>
#include <QElapsedTimer>
#include <QScrollBar>
#include <QTemporaryDir>
#include <iostream>
#include <nlohmann/json.hpp>

#include "app/window/widgets/transcript.h"
#include "engine/store/library.h"
#include "engine/text/stories.h"
#include "tests/app/window_driver.h"

namespace parrotlet::test {
namespace {

struct Wait {
    qint64 milliseconds = 0;
    qint64 longest_stall = 0;  ///< How much later than asked the window got round to a look.
};

Wait wait_until(const std::function<bool()>& condition, int look_every_ms = 2) {
    Wait wait;
    QElapsedTimer clock;
    QEventLoop loop;
    QTimer look;
    QObject::connect(&look, &QTimer::timeout, &loop, [&] {
        wait.longest_stall = std::max(wait.longest_stall, clock.elapsed() - wait.milliseconds - look_every_ms);
        wait.milliseconds = clock.elapsed();
        if (condition()) loop.quit();
        if (clock.hasExpired(600'000)) qFatal("the window never got there");
    });
    look.setTimerType(Qt::PreciseTimer);
    look.start(look_every_ms);
    clock.start();
    loop.exec();
    return wait;
}

Wait wait_for_state(WindowDriver& user, const char* state, int look_every_ms = 2) {
    return wait_until([&] { return user.text("state").startsWith(state); }, look_every_ms);
}

void start_training(WindowDriver& user, const std::filesystem::path& text, const QString& steps) {
    user.drop(text);
    if (!user.shows("steps")) user.click("advanced");
    user.type("steps", steps);
    wait_until([&] { return user.text("plan").contains("parameters") && user.find<QComboBox>("device")->count() > 1; });
    user.choose("device", "cpu");
    user.click("start");
    wait_for_state(user, "Training");
}

void measure_a_long_conversation(nlohmann::json& figures) {
    const std::string reply =
        "Here is **one** way:\n\n1. Take the `first` step.\n2. Then the second.\n\n" + write_stories(1).front();
    const window::Turn turn{.exchange = {.message = "How is it done?", .reply = reply}};
    window::Transcript transcript;
    transcript.resize(800, 600);
    transcript.show();
    QElapsedTimer clock;
    clock.start();
    transcript.set_turns(std::vector(1000, turn), true);
    QCoreApplication::processEvents();
    figures["open_turns_ms"] = clock.elapsed();
    const auto slowest_of = [&](const std::function<void(int)>& act) {
        qint64 slowest = 0;
        for (int frame = 0; frame < 200; ++frame) {
            clock.start();
            act(frame);
            QCoreApplication::processEvents();
            slowest = std::max(slowest, clock.elapsed());
        }
        return slowest;
    };
    figures["stream_ms"] = slowest_of([&](int frame) {
        transcript.set_turn(
            1000, {.exchange = {.message = "More?", .reply = reply.substr(0, 2 * static_cast<size_t>(frame))}});
    });
    QScrollBar* bar = transcript.verticalScrollBar();
    figures["scroll_ms"] = slowest_of([&](int /*frame*/) { bar->triggerAction(QScrollBar::SliderToMinimum); });
}

nlohmann::json measure(const std::filesystem::path& text, const QString& steps) {
    const QTemporaryDir folder;
    const std::filesystem::path home = folder.path().toStdString();
    WindowDriver user(home);
    nlohmann::json figures;
    start_training(user, text, steps);
    wait_for_state(user, "Finished", 250);
    figures["seconds"] = Library(home).runs().front().now.seconds;

    start_training(user, text, {});
    QElapsedTimer watched;
    watched.start();
    figures["stall_ms"] = wait_until([&] { return watched.hasExpired(5000); }, 10).longest_stall;
    user.open_tab(1);
    user.type("composer", "The");
    user.press(Qt::Key_Return);
    figures["chat_ms"] = wait_until([&] { return user.text("transcript").trimmed().size() > 3; }).milliseconds;
    user.press(Qt::Key_P, Qt::ControlModifier);
    figures["pause_ms"] = wait_for_state(user, "Paused").milliseconds;
    wait_until([&] { return user.find<QAction>("resume")->isEnabled(); });
    user.press(Qt::Key_R, Qt::ControlModifier);
    wait_until([&] { return user.text("state").endsWith("left"); });
    user.press(Qt::Key_Period, Qt::ControlModifier);
    figures["stop_ms"] = wait_for_state(user, "Stopped").milliseconds;
    measure_a_long_conversation(figures);
    return figures;
}

}  // namespace
}  // namespace parrotlet::test

int main(int count, char** arguments) {
    const QApplication application(count, arguments);
    try {
        const std::vector<std::string> words(arguments + 1, arguments + count);
        std::cout << parrotlet::test::measure(words.at(0), QString::fromStdString(words.at(1))) << '\n';
    } catch (const std::exception& error) {
        std::cerr << "error: " << error.what() << '\n';
        return 1;
    }
}
