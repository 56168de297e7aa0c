// Times the real window while it trains, and prints the figures as one JSON object.
//
//   window_bench TEXT_FILE STEPS
//   window_bench TEXT_FILE for MINUTES    trains and chats, and prints the megabytes in use after each tenth
//   window_bench HOME            only opens the window, and ends once it shows a run
#include <QApplication>
#include <QElapsedTimer>
#include <QProcess>
#include <QScrollBar>
#include <QTemporaryDir>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "app/window/chat/transcript.h"
#include "engine/store/library.h"
#include "engine/text/stories.h"
#include "tests/app/window_driver.h"
#include "tests/bench/waiting.h"

namespace parrotlet::test {
namespace {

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

/// Of a whole new process.
qint64 milliseconds_to_start(const std::filesystem::path& home) {
    Library library(home);
    Run copy = library.runs().back();
    const std::vector<Metric> metrics = library.metrics(copy.id, 0, 100'000);
    for (int number = 0; number < 500; ++number) {
        copy.name = "copy " + std::to_string(number);
        copy.id = library.add_run(copy);
        library.update_run(copy, metrics, {});
    }
    QElapsedTimer clock;
    clock.start();
    QProcess::execute(QCoreApplication::applicationFilePath(),
                      {"-platform", QGuiApplication::platformName(), home.c_str()});
    return clock.elapsed();
}

/// As though the newest run had come a million steps.
void lengthen(const std::filesystem::path& home) {
    constexpr size_t steps = 1'000'000;
    Library library(home);
    Run run = library.runs().front();
    for (const char* part : {".weights.safetensors", ".optimizer.safetensors"})
        std::filesystem::copy(run.folder / ("step-" + std::to_string(run.now.step) + part),
                              run.folder / ("step-" + std::to_string(steps) + part));
    std::vector<Metric> metrics;
    for (size_t step = run.now.step + 1; step <= steps; ++step)
        metrics.push_back(
            {.at = {.step = step, .seconds = run.now.seconds += 0.01}, .loss = 4 + std::sin(step * step) / 5});
    run.now.step = steps;
    run.schedule = {.start = run.now, .end = {.seconds = run.now.seconds + 600}};
    library.update_run(run, metrics, {});
    library.add_checkpoint(run, {.at = run.now});
}

void measure_a_long_run(WindowDriver& user, const std::filesystem::path& home, nlohmann::json& figures) {
    wait_until([&] { return user.find<QAction>("resume")->isEnabled(); });
    user.open_tab(0);
    user.click_row("runs", 1);
    lengthen(home);
    user.click_row("runs", 0);
    const Wait opening = wait_until([&] { return user.curve(0).size() >= 1'000'000; });
    figures["open_million_ms"] = opening.milliseconds;
    user.press(Qt::Key_R, Qt::ControlModifier);
    QElapsedTimer watched;
    watched.start();
    figures["stall_million_ms"] =
        std::max(wait_until([&] { return watched.hasExpired(5000); }, 10).longest_stall, opening.longest_stall);
    user.press(Qt::Key_P, Qt::ControlModifier);
    wait_for_state(user, "Paused");
}

nlohmann::json endure(const std::filesystem::path& text, int minutes) {
    const QTemporaryDir folder;
    WindowDriver user(folder.path().toStdString());
    start_training(user, text, "100000000");
    nlohmann::json figures;
    QElapsedTimer clock;
    clock.start();
    int replies = 0;
    for (qint64 tenth = 1; tenth <= 10; ++tenth) {
        while (!clock.hasExpired(tenth * minutes * 6000)) {
            user.open_tab(1);
            if (++replies % 20 == 0) user.click("new_conversation");
            user.type("composer", "The");
            user.click("send");
            wait_until([&] { return user.text("send") != "Stop"; }, 50);
            user.open_tab(replies % 4);
            QTest::qWait(2000);
        }
        size_t pages = 0;
        std::ifstream("/proc/self/statm") >> pages >> pages;
        figures["megabytes"].push_back(pages * 4096 / 1'000'000);
    }
    figures["replies"] = replies;
    figures["steps"] = Library(folder.path().toStdString()).runs().front().now.step;
    return figures;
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
    measure_a_long_run(user, home, figures);
    measure_a_long_conversation(figures);
    figures["start_ms"] = milliseconds_to_start(home);
    return figures;
}

}  // namespace
}  // namespace parrotlet::test

int main(int count, char** arguments) {
    const QApplication application(count, arguments);
    try {
        const std::vector<std::string> words(arguments + 1, arguments + count);
        if (words.size() == 1) {
            parrotlet::test::WindowDriver user(words.front());
            parrotlet::test::wait_until([&] { return !user.curve(0).empty() && user.rows("runs") > 500; }, 20);
            return 0;
        }
        std::cout << (words.size() == 3 ? parrotlet::test::endure(words[0], std::stoi(words[2]))
                                        : parrotlet::test::measure(words.at(0), QString::fromStdString(words.at(1))))
                  << '\n';
    } catch (const std::exception& error) {
        std::cerr << "error: " << error.what() << '\n';
        return 1;
    }
}
