// Times what a user does in the real window, in the folder that scaling.py has filled. Takes the files to drop, and
// prints a JSON line for each action.
#include <QClipboard>
#include <QTemporaryDir>
#include <iostream>
#include <nlohmann/json.hpp>

#include "system/files.h"
#include "tests/app/window_driver.h"
#include "tests/bench/waiting.h"

namespace parrotlet::test {
namespace {

namespace fs = std::filesystem;

void time(const std::string& action, const std::function<void()>& act, const std::function<bool()>& is_done) {
    QElapsedTimer clock;
    clock.start();
    act();
    const qint64 acting = clock.elapsed();
    const Wait wait = wait_until(is_done, 10);
    std::cout << nlohmann::json{{"action", action},
                                {"ms", clock.elapsed()},
                                {"stall_ms", std::max(acting, wait.longest_stall)}}
              << '\n';
    QTest::qWait(100);
}

bool at_once() {
    return true;
}

void paste(QWidget* field, const QString& text) {
    QGuiApplication::clipboard()->setText(text);
    QTest::keyClick(field, Qt::Key_V, Qt::ControlModifier);
}

void select(WindowDriver& user, const QString& run, Qt::KeyboardModifiers modifiers = {}) {
    for (int row = 0; row < user.rows("runs"); ++row) {
        if (user.cell("runs", row, 0) == run) user.click_row("runs", row, modifiers);
    }
}

void time_a_drop(const std::string& file) {
    const QTemporaryDir home;
    WindowDriver user(home.path().toStdString());
    time(file, [&] { user.drop(fs::absolute(file)); }, [&] { return user.text("plan").contains("parameters"); });
}

void time_a_long_run(WindowDriver& user) {
    time(
        "opening 10,000 steps", [&] { select(user, "long"); },
        [&] { return user.text("title") == "long" && user.curve(0).size() >= 10'000; });
    time("saving them as CSV", [&] { user.save("save_csv", fs::absolute("chart.csv")); }, at_once);
    time("Details, with 20 checkpoints", [&] { user.open_tab(3); }, [&] { return user.rows("checkpoints") >= 20; });
    time("saving a report", [&] { user.save("report", fs::absolute("report.html")); }, at_once);
    time(
        "comparing two such runs", [&] { select(user, "longer", Qt::ControlModifier); },
        [&] { return !user.text("verdict").isEmpty(); });
}

void time_a_chat(WindowDriver& user) {
    const system::MappedFile excerpt("excerpt.txt");
    const QString message = QString::fromStdString(std::string(excerpt.text().substr(0, excerpt.text().size() / 10)));
    const auto has_replied = [&] { return user.text("send") != "Stop"; };
    select(user, "from-text.txt");
    wait_until([&] { return user.text("title") == "from-text.txt"; });
    user.open_tab(1);
    time("pasting a message of 10 kB", [&] { paste(user.find("composer"), message); }, at_once);
    time("its reply", [&] { user.click("send"); }, has_replied);
}

void time_a_model(WindowDriver& user) {
    time(
        "opening a model of 11M parameters", [&] { user.drop(fs::absolute("large.gguf")); },
        [&] { return user.text("model_title") == "large"; });
    time("Inspect", [&] { user.open_tab(1, "model_tabs"); }, [&] { return user.rows("predictions") > 0; });
    select(user, "large");
    wait_until([&] { return user.has_finished("large"); });
    user.open_export_dialog();
    user.type("export_destination", fs::absolute("again.gguf").c_str());
    time("exporting it", [&] { user.click("start_export"); }, [&] { return !user.shows("start_export"); });
}

}  // namespace
}  // namespace parrotlet::test

int main(int count, char** arguments) {
    using namespace parrotlet::test;
    const QApplication application(count, arguments);
    try {
        std::for_each(arguments + 1, arguments + count, time_a_drop);
        WindowDriver user(std::filesystem::absolute("home"));
        wait_until([&] { return user.rows("runs") > 0; });
        time_a_long_run(user);
        time_a_chat(user);
        time_a_model(user);
    } catch (const std::exception& error) {
        std::cerr << "error: " << error.what() << '\n';
        return 1;
    }
}
