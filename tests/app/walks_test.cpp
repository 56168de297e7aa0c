// What new users do, from end to end. With PARROTLET_PICTURES naming a folder, the walks train for longer, and leave
// pictures there for the docs.
#include <QDoubleSpinBox>
#include <QProcess>
#include <QSpinBox>

#include "app/window/dialogs/settings_dialog.h"
#include "engine/store/home.h"
#include "engine/store/library.h"
#include "engine/text/stories.h"
#include "tests/app/window_driver.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

QString pictures() {
    return qEnvironmentVariable("PARROTLET_PICTURES");
}

void take_picture(WindowDriver& user, const QString& name) {
    if (pictures().isEmpty()) return;
    for (const auto& [look, ending] : {std::pair("dark", "-dark.png"), {"light", ".png"}}) {
        user.find<QAction>(look)->trigger();
        QTest::qWait(500);
        QVERIFY(user.window().grab().save(pictures() + '/' + name + ending));
    }
}

bool shows_tokens_up_to(WindowDriver& user, const QString& word) {
    return user.text("token_strip").remove(QRegularExpression("[^a-z]")).endsWith(word);
}

/// Starts the command line, on the same library.
void start_in_a_shell(QProcess& process, const std::filesystem::path& home, const QString& line) {
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
    environment.insert("PARROTLET_HOME", home.c_str());
    environment.insert("PATH", QCoreApplication::applicationDirPath() + "/../bin:" + environment.value("PATH"));
    process.setProcessEnvironment(environment);
    process.start("sh", {"-c", "exec " + line});
}

bool succeeds_in_a_shell(const std::filesystem::path& home, const QString& line) {
    QProcess process;
    start_in_a_shell(process, home, line);
    return process.waitForFinished(120'000) && process.exitStatus() == QProcess::NormalExit && process.exitCode() == 0;
}

std::vector<double> losses_of(const std::filesystem::path& home, const std::string& name) {
    Library library(home);
    std::vector<double> losses;
    for (const Metric& metric : library.metrics(library.run(name).id, 0, 1'000'000)) losses.push_back(metric.loss);
    return losses;
}

void say(WindowDriver& user, const QString& message) {
    user.type("composer", message);
    user.click("send");
    EVENTUALLY(user.text("transcript").contains(message) && user.find("new_conversation")->isEnabled());
}

}  // namespace

// NOLINTBEGIN(readability-convert-member-functions-to-static, misc-use-internal-linkage): Qt Test finds them as slots
class WalksTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void from_the_first_launch_to_a_story_and_a_look_inside() {
        const Scratch scratch;
        WindowDriver user(scratch / "home");
        EVENTUALLY(user.shows("welcome_sample"));
        take_picture(user, "welcome");
        user.click("welcome_sample");
        user.find<QDoubleSpinBox>("minutes")->setValue(pictures().isEmpty() ? 0.03 : 0.25);
        EVENTUALLY(user.text("plan").contains("parameters"));
        take_picture(user, "new-run");
        user.click("start");
        EVENTUALLY(user.has_finished("stories") && user.curve(2).size() == 1);

        auto* chart = user.find<window::Chart>();
        QTest::mouseMove(chart, chart->rect().center());
        EVENTUALLY(chart->accessibleDescription().contains("validation"));
        take_picture(user, "progress");
        QTest::keyClick(chart, Qt::Key_Plus);
        user.click("whole_chart");
        QVERIFY(!user.shows("whole_chart"));
        user.find<QComboBox>("axis")->setCurrentIndex(2);
        QVERIFY(user.curve(0).back().x() <= Library(scratch / "home").run("stories").now.seconds);

        user.open_tab(1);
        say(user, "Once upon a time");
        QVERIFY(user.text("transcript").count(' ') > 10);
        take_picture(user, "chat");

        user.open_tab(2);
        user.type("inspected_text", "Once upon a time there was a little fox who lived by the river");
        EVENTUALLY(shows_tokens_up_to(user, "river"));
        QCOMPARE(static_cast<size_t>(user.rows("predictions")),
                 Library(scratch / "home").run("stories").settings.model.layers);
        take_picture(user, "predictions");
        user.open_tab(1, "views");
        QVERIFY(user.cell("attention", 0, 0, Qt::AccessibleDescriptionRole).contains("gives 100%"));
        take_picture(user, "attention");
        user.open_tab(3, "views");
        user.type("token_search", "UPON");
        QVERIFY(user.rows("vocabulary_list") > 0 && user.cell("vocabulary_list", 0, 0).contains("upon"));
        user.type("token_search", "");
        take_picture(user, "vocabulary");
        user.open_tab(4, "views");
        size_t parameters = 0;
        for (const QLabel* part : user.window().findChildren<QLabel*>("part_size"))
            parameters += QLocale().toULongLong(part->text().section(' ', 0, 0));
        QCOMPARE(parameters, Library(scratch / "home").run("stories").settings.parameters);
        take_picture(user, "architecture");
    }

    void from_a_folder_of_notes_to_a_chat_with_experts_in_training_and_a_gguf() {
        Scratch scratch;
        std::filesystem::create_directory(scratch / "notes");
        for (int index = 0; const std::string& story : write_stories(200))
            scratch.write("notes/" + std::to_string(++index) + ".md", story);
        WindowDriver user(scratch / "home");
        user.drop(scratch / "notes");
        if (!user.shows("experts")) user.click("advanced");
        if (pictures().isEmpty()) user.choose_small_model("");
        user.type("experts", "4");
        EVENTUALLY(user.text("plan").contains("active"));
        user.click("start");
        EVENTUALLY(user.text("state").startsWith("Training"));
        user.open_tab(1);
        say(user, "One day");
        user.open_tab(2);
        user.type("inspected_text", "A fox by the river");
        EVENTUALLY(shows_tokens_up_to(user, "river") && user.text("inspect_state").contains("STEP"));
        user.open_tab(2, "views");
        QVERIFY(user.cell("token_experts", 0, 1).contains(QRegularExpression("^[1-4] . [1-4]$")));

        user.open_tab(0);
        user.find<QComboBox>("measure")->setCurrentIndex(4);
        EVENTUALLY(user.curve(3).size() > (pictures().isEmpty() ? 2 : 70));
        double load = 0;
        for (size_t expert = 0; expert < 4; ++expert) load += user.curve(expert).back().y();
        QVERIFY(std::abs(load - 100) < 0.01);
        take_picture(user, "loads");
        user.press(Qt::Key_Period, Qt::ControlModifier);
        EVENTUALLY(user.find<QAction>("rename")->isEnabled());
        user.open_tab(2);
        take_picture(user, "experts");

        user.open_export_dialog();
        user.type("export_destination", (scratch / "notes.gguf").c_str());
        user.click("start_export");
        EVENTUALLY(!user.shows("start_export"));
        QVERIFY(contents_of(scratch / "notes.gguf").starts_with("GGUF"));
    }

    void a_chat_model_is_taught_a_table_and_answers_beside_its_former_self() {
        Scratch scratch;
        const QString model = (scratch / "helper.gguf").c_str();
        QVERIFY(succeeds_in_a_shell(scratch / "elsewhere",
                                    "parrotlet-cli train --sample-conversations --name it --steps 150 --layers 2 "
                                    "--width 64 --batch 8 --device cpu"));
        QVERIFY(succeeds_in_a_shell(scratch / "elsewhere", "parrotlet-cli export it " + model));
        WindowDriver user(scratch / "home");
        user.drop(model.toStdString());
        EVENTUALLY(user.text("model_title") == "helper");
        user.open_tab(1, "model_tabs");
        EVENTUALLY(user.rows("predictions") == 2);

        user.click("fine_tune_model");
        std::string table = "Question,Answer\n";
        for (const char* start : {"Who", "Tell me who", "Say who", "Do you know who", "So who"})
            table += std::string(start) + " keeps the key?,The heron keeps it.\n";
        user.drop(scratch.write("riddles.csv", table));
        user.click("advanced");
        user.type("steps", "150");
        EVENTUALLY(user.text("plan").contains("learn"));
        user.click("start");
        EVENTUALLY(user.has_finished("riddles"));

        user.open_tab(1);
        auto* rival = user.find<QComboBox>("rival");
        EVENTUALLY(rival->findData("helper") > 0);
        user.choose("rival", "helper");
        say(user, "Who keeps the key?");
        QVERIFY(user.text("transcript").contains("heron"));
        QVERIFY(user.text("second_transcript").contains("Who keeps the key?") &&
                !user.text("second_transcript").contains("heron"));
        take_picture(user, "before-and-after");
    }

    void two_runs_are_queued_compared_and_reported() {
        const Scratch scratch;
        WindowDriver user(scratch / "home");
        user.choose_sample();
        user.choose_small_model("1500");
        user.type("name", "bold");
        EVENTUALLY(user.find("start")->isEnabled());
        user.click("start");
        EVENTUALLY(user.text("state").startsWith("Training"));
        user.press(Qt::Key_D, Qt::ControlModifier);
        QCOMPARE(user.text("width"), "32");
        user.type("name", "timid");
        user.type("learning_rate", "0.0003");
        EVENTUALLY(user.find("start")->isEnabled());
        user.click("start");
        EVENTUALLY(user.rows("runs") == 2 &&
                   user.cell("runs", 0, 0, Qt::AccessibleDescriptionRole).contains("bits/byte"));

        user.click_row("runs", 1);
        user.click_row("runs", 0, Qt::ControlModifier);
        EVENTUALLY(user.text("verdict").startsWith("“bold” is best") && user.curve(3).size() == 1500);
        QVERIFY(user.text("verdict").contains("one setting. Learning rate"));
        take_picture(user, "comparison");
        QVERIFY(succeeds_in_a_shell(scratch / "home", "parrotlet-cli rename bold '<b>bold</b>'"));
        EVENTUALLY(user.text("verdict").startsWith("“<b>bold</b>”") &&
                   user.find<window::Chart>()->plot().curves.at(1).name != "bold" &&
                   user.find<window::Chart>()->plot().curves.at(4).name != "bold");
        for (const char* ending : {"png", "svg", "csv"})
            user.save(QString("save_") + ending, scratch / (std::string("chart.") + ending));
        QCOMPARE(QImage((scratch / "chart.png").c_str()).width(), 1800);
        QVERIFY(QString::fromStdString(contents_of(scratch / "chart.svg")).contains("&lt;b&gt;bold"));
        QVERIFY(std::ranges::count(contents_of(scratch / "chart.csv"), '\n') > 3000);

        user.click_row("runs", 1);
        user.open_tab(3);
        EVENTUALLY(user.rows("checkpoints") > 0);
        user.type("notes", "A <script> with a higher rate.");
        take_picture(user, "details");
        user.save("report", scratch / "report.html");
        const QString report = QString::fromStdString(contents_of(scratch / "report.html"));
        QVERIFY(report.contains("A &lt;script&gt; with") && report.contains("<h1>&lt;b&gt;bold") &&
                report.contains("Step 1"));
        QCOMPARE(report.count("src="), report.count("src=\"data:"));
        if (!pictures().isEmpty())
            std::filesystem::copy(scratch / "report.html", pictures().toStdString(),
                                  std::filesystem::copy_options::overwrite_existing);
        user.click_row("runs", 0);
        QCOMPARE(user.text("notes"), "");
        user.click_row("runs", 1);
        EVENTUALLY(user.text("notes").endsWith("higher rate."));

        QVERIFY(succeeds_in_a_shell(scratch / "home", user.text("command")));
        QCOMPARE(losses_of(scratch / "home", "<b>bold</b> 2"), losses_of(scratch / "home", "<b>bold</b>"));
    }

    void a_run_from_the_terminal_is_watched_forked_and_pruned() {
        const Scratch scratch;
        WindowDriver user(scratch / "home");
        QProcess terminal;
        start_in_a_shell(terminal, scratch / "home",
                         "parrotlet-cli train --sample --name far --steps 100000000 --save-every 200 --layers 1 "
                         "--width 32 --batch 8 --device cpu --threads 1");
        EVENTUALLY(user.text("state").startsWith("Training in another program") && !user.curve(0).empty());
        const qsizetype seen = user.curve(0).size();
        EVENTUALLY(user.curve(0).size() > std::max<qsizetype>(seen, 600));
        terminal.terminate();
        QVERIFY(terminal.waitForFinished());
        EVENTUALLY(user.text("state").startsWith("Paused"));

        user.open_tab(3);
        EVENTUALLY(user.rows("checkpoints") > 2);
        user.click_row("checkpoints", 0);
        answer<QDialog>([&] { user.click("fork_button"); },
                        [&](QDialog& dialog) {
                            user.find<QDoubleSpinBox>("fork_minutes")->setValue(0.01);
                            user.find<QDoubleSpinBox>("fork_learning_rate")->setValue(0.001);
                            dialog.accept();
                        });
        EVENTUALLY(user.has_finished("far fork") && user.curve(0).size() > 200);
        QCOMPARE(Library(scratch / "home").run("far fork").settings.learning_rate, 0.001);
        const std::vector<double> parent = losses_of(scratch / "home", "far"),
                                  fork = losses_of(scratch / "home", "far fork");
        QCOMPARE(std::ranges::mismatch(parent, fork).in1 - parent.begin(), 201);  // The next batch is the same too.

        user.click_row("runs", 1);
        user.open_tab(3);
        EVENTUALLY(user.find("prune")->isEnabled());
        answer<QMessageBox>([&] { user.click("prune"); }, agree);
        EVENTUALLY(user.rows("checkpoints") == 1);
        QVERIFY(succeeds_in_a_shell(scratch / "home", "parrotlet-cli delete far"));
        QVERIFY(succeeds_in_a_shell(scratch / "home", "parrotlet-cli resume 'far fork' --steps 3"));
    }

    void a_fork_that_gained_nothing_says_that_its_best_is_inherited() {
        const Scratch scratch;
        WindowDriver user(scratch / "home");
        user.start_on_the_sample("3");
        EVENTUALLY(user.has_finished("stories"));
        Library library(scratch / "home");
        const Run parent = library.run("stories");
        Run fork = parent;
        fork.name = "idle";
        fork.source.parent = parent.name;
        fork.source.forked_at = parent.now;
        library.add_fork(fork, parent.id, library.checkpoints(parent.id).back());
        EVENTUALLY(user.cell("runs", 0, 0, Qt::AccessibleDescriptionRole).endsWith("inherited"));
        QVERIFY(user.cell("runs", 1, 0, Qt::AccessibleDescriptionRole).endsWith("bits/byte"));
    }

    void a_pause_holds_the_queue_and_a_stop_lets_it_go_on() {
        const Scratch scratch;
        WindowDriver user(scratch / "home");
        user.start_on_the_sample("100000000");
        EVENTUALLY(user.text("state").startsWith("Training"));
        user.click("new_run");
        for (const char* name : {"dropped", "second", "third"}) {
            user.type("name", name);
            EVENTUALLY(user.find("start")->isEnabled());
            user.click("start");
        }
        take_picture(user, "queue");
        EVENTUALLY(user.shows("unqueue"));
        answer<QMessageBox>([&] { user.window().close(); }, [](QMessageBox& box) { box.defaultButton()->click(); });
        QVERIFY(user.shows("unqueue"));
        user.window().activateWindow();
        QVERIFY(QTest::qWaitForWindowActive(&user.window()));
        user.click("unqueue");
        user.click_row("runs", 0);
        user.press(Qt::Key_P, Qt::ControlModifier);
        EVENTUALLY(user.find<QAction>("resume")->isEnabled());
        QCOMPARE(user.rows("runs"), 1);
        EVENTUALLY(user.shows("start_queue"));
        user.click("start_queue");
        EVENTUALLY(user.cell("runs", 0, 0) == "second");
        QCOMPARE(user.text("title"), "stories");
        user.click_row("runs", 0);
        user.press(Qt::Key_Period, Qt::ControlModifier);
        EVENTUALLY(user.cell("runs", 0, 0) == "third" && !user.shows("queue"));
    }

    void quitting_asks_while_a_run_has_not_begun() {
        const Scratch scratch;
        WindowDriver user(scratch / "home");
        user.start_on_the_sample("3");
        answer<QMessageBox>([&] { user.window().close(); }, [](QMessageBox& box) { box.defaultButton()->click(); });
        EVENTUALLY(user.has_finished("stories"));
        QVERIFY(user.window().close());
    }

    void a_damaged_checkpoint_is_passed_over_with_one_click() {
        Scratch scratch;
        QVERIFY(succeeds_in_a_shell(
            scratch / "home",
            "parrotlet-cli train --sample --name torn --steps 60 --layers 1 --width 32 --batch 4 --save-every 30"));
        scratch.write(Library(scratch / "home").run("torn").folder / "step-60.weights.safetensors", "torn");
        WindowDriver user(scratch / "home");
        EVENTUALLY(user.has_finished("torn"));
        answer<QDialog>([&] { user.click("extend_button"); }, &QDialog::accept);
        EVENTUALLY(user.text("run_error").contains("is damaged") && user.shows("resume_earlier_button"));
        take_picture(user, "damage");
        user.click("resume_earlier_button");
        EVENTUALLY(user.text("run_error").contains("went back to step") &&
                   Library(scratch / "home").run("torn").setbacks.size() == 1);
    }

    void the_settings_choose_the_threads_and_the_data_folder() {
        const Scratch scratch;
        qputenv("XDG_CONFIG_HOME", (scratch / "config").c_str());
        WindowDriver user(scratch / "home");
        answer<window::SettingsDialog>([&] { user.find<QAction>("settings")->trigger(); },
                                       [&](QDialog& dialog) {
                                           user.find<QSpinBox>("usual_threads")->setValue(1);
                                           user.type("data_folder", "nowhere");
                                           dialog.accept();
                                           QVERIFY(user.text("settings_error").contains("full path"));
                                           user.type("data_folder", (scratch / "moved").c_str());
                                           dialog.accept();
                                       });
        QCOMPARE(chosen_home(), scratch / "moved");
        user.start_on_the_sample("3");
        EVENTUALLY(user.has_finished("stories"));
        QCOMPARE(Library(scratch / "home").run("stories").settings.streams, 1);
    }
};
// NOLINTEND(readability-convert-member-functions-to-static, misc-use-internal-linkage)

}  // namespace parrotlet::test

QTEST_MAIN(parrotlet::test::WalksTest)

#include "walks_test.moc"
