#include <QAbstractItemModelTester>
#include <QAbstractItemView>
#include <QClipboard>
#include <QInputDialog>
#include <QMessageBox>

#include "engine/store/library.h"
#include "engine/text/stories.h"
#include "tests/app/window_driver.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {

// NOLINTBEGIN(readability-convert-member-functions-to-static, misc-use-internal-linkage): Qt Test finds them as slots
class WindowTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void from_a_file_to_a_reply_and_through_a_restart() {
        Scratch scratch;
        const std::vector<std::string> stories = write_stories(60);
        const auto file = scratch.write("tales.txt", std::accumulate(stories.begin(), stories.end(), std::string()));
        const QString message = "<b>Once</b> upon a";
        QString transcript;
        {
            WindowDriver user(scratch / "home");
            const QAbstractItemModelTester tester(user.find<QAbstractItemView>("runs")->model());
            EVENTUALLY(user.shows("welcome_sample"));
            user.drop(file);
            EVENTUALLY(user.text("plan").contains("parameters"));
            QVERIFY(user.text("preview").startsWith(QString::fromStdString(stories.front()).left(40)));
            QCOMPARE(user.text("name"), "tales");
            EVENTUALLY(user.find<QComboBox>("device")->count() > 2);
            user.choose("device", "vulkan");
            user.choose_small_model("100000000");
            user.press(Qt::Key_Return, Qt::ControlModifier);

            EVENTUALLY(user.text("state").startsWith("Training"));
            QCOMPARE(user.window().windowTitle(), "tales – Parrotlet");
            EVENTUALLY(user.curve(0).size() > 60 && user.curve(0).back().y() < 0.7 * user.curve(0).front().y());
            QVERIFY(user.text("samples").contains("Step 0"));

            user.open_tab(1);
            user.type("composer", message);
            user.press(Qt::Key_Return);
            EVENTUALLY(user.find("new_conversation")->isEnabled());
            transcript = user.text("transcript");
            QVERIFY(transcript.startsWith(message) && transcript.size() > message.size());
            QVERIFY(user.text("state").startsWith("Training"));
        }

        const Run saved = Library(scratch / "home").run("tales");
        QCOMPARE(saved.settings.precision, Precision::f16);
        WindowDriver user(scratch / "home");
        EVENTUALLY(user.text("state").startsWith("Paused") && !user.curve(0).empty());
        user.open_tab(1);
        QCOMPARE(user.text("transcript"), transcript);

        user.open_tab(0);
        user.press(Qt::Key_R, Qt::ControlModifier);
        EVENTUALLY(user.curve(0).back().x() > static_cast<double>(saved.now.step + 5));
        user.press(Qt::Key_Period, Qt::ControlModifier);
        EVENTUALLY(user.text("state").startsWith("Stopped"));
        EVENTUALLY(user.curve(1).size() == 1);
    }

    void the_sample_trains_and_its_run_can_be_extended_renamed_and_deleted() {
        const Scratch scratch;
        WindowDriver user(scratch / "home");
        const QAbstractItemModelTester tester(user.find<QAbstractItemView>("runs")->model());
        const auto action = [&](const char* name) { return [&user, name] { user.find<QAction>(name)->trigger(); }; };
        user.start_on_the_sample("50");
        EVENTUALLY(user.has_finished("stories"));
        EVENTUALLY(user.curve(0).size() == 50);
        QCOMPARE(user.text("best_validation"),
                 QLocale().toString(*Library(scratch / "home").run("stories").best_bits_per_byte, 'f', 2));
        QTest::keyClick(user.find("measure"), Qt::Key_End);
        QCOMPARE(user.find<QComboBox>("measure")->currentText(), "Tokens a second");  // It has no experts.
        QTest::keyClick(user.find("measure"), Qt::Key_Home);

        answer<QInputDialog>(action("extend"), [](QInputDialog& dialog) {
            dialog.setDoubleValue(0.01);
            dialog.accept();
        });
        EVENTUALLY(user.find<QAction>("extend")->isEnabled() && user.curve(0).back().x() > 50);

        answer<QInputDialog>(action("rename"), [](QInputDialog& dialog) {
            dialog.setTextValue("<i>mine</i>");
            dialog.accept();
        });
        EVENTUALLY(user.text("title") == "<i>mine</i>");
        QCOMPARE(user.find<QLabel>("title")->textFormat(), Qt::PlainText);

        answer<QMessageBox>(action("delete"), [](QMessageBox& box) { box.defaultButton()->click(); });
        QVERIFY(user.shows("title"));
        answer<QMessageBox>(action("delete"), agree);
        EVENTUALLY(user.shows("welcome_sample"));
        QVERIFY(std::filesystem::is_empty(scratch / "home/runs"));
    }

    void a_table_s_columns_are_chosen_and_a_run_is_fine_tuned_on_it() {
        Scratch scratch;
        WindowDriver user(scratch / "home");
        user.start_on_the_sample("50");
        EVENTUALLY(user.has_finished("stories"));
        user.find<QAction>("fine_tune")->trigger();
        QCOMPARE(user.find<QComboBox>("base")->currentText(), "stories");
        QVERIFY(user.shows("lora_rank") && !user.shows("width"));

        std::string table = "Frage;Antwort\n";
        for (int row = 0; row < 20; ++row)
            table += QString("Wer ist <b>%1</b>?;Das ist Nummer %1.\n").arg(row).toStdString();
        user.drop(scratch.write("fragen.csv", table + "Keine Antwort hier?;\n"));
        EVENTUALLY(user.text("text_error").contains("which of its columns"));
        user.choose("first_column", "Frage");
        EVENTUALLY(user.text("preview").contains("Wer ist <b>0</b>?"));
        user.choose("answer_column", "Antwort");
        EVENTUALLY(user.text("preview").contains("Das ist Nummer 0."));
        QVERIFY(user.find<QTextEdit>("left_out")->toPlainText().contains("fragen.csv, line 22"));
        user.type("lora_rank", "4");
        EVENTUALLY(user.text("plan").startsWith("LoRA of rank 4"));
        user.click("start");
        EVENTUALLY(user.has_finished("fragen"));
        QVERIFY(user.text("samples").contains("Before fine-tuning"));
        QVERIFY(user.text("forgetting").endsWith('%'));
        QVERIFY(user.text("reading").contains("last checkpoint"));
    }

    void a_fault_is_explained_in_place_and_can_be_put_right() {
        Scratch scratch;
        WindowDriver user(scratch / "home");
        user.drop(scratch.write("old.txt", "A line of text.\nAnd one about a caf\xE9.\n"));
        EVENTUALLY(user.text("text_error").contains("old.txt, line 2"));
        QVERIFY(!user.find("start")->isEnabled());
        user.choose("encoding", "windows-1252");
        EVENTUALLY(user.text("preview").contains("café") && user.find("start")->isEnabled());

        user.choose_small_model("3");
        QWheelEvent wheel({}, {}, {}, {0, -120}, {}, {}, Qt::NoScrollPhase, false);
        QCoreApplication::sendEvent(user.find("optimizer"), &wheel);
        QCOMPARE(user.find<QComboBox>("optimizer")->currentIndex(), 0);
        user.type("heads", "5");
        EVENTUALLY(user.text("new_run_error").contains("5 heads"));
        QVERIFY(!user.find("start")->isEnabled());
        user.type("heads", "");
        user.type("learning_rate", "1e");
        QCOMPARE(user.text("new_run_error"), "Learning rate needs a number.");
        user.type("learning_rate", "0,002");
        EVENTUALLY(user.find("start")->isEnabled());
        user.click("start");
        EVENTUALLY(user.find<QAction>("extend")->isEnabled());
        QCOMPARE(Library(scratch / "home").run("old").settings.learning_rate, 0.002);

        user.click("new_run");
        QCOMPARE(user.text("name"), "old 2");
        user.type("name", "old");
        user.click("start");
        EVENTUALLY(user.text("new_run_error").startsWith("There is already a run"));
    }

    void a_run_is_exported_and_the_file_opens_as_a_model() {
        Scratch scratch;
        WindowDriver user(scratch / "home");
        user.start_on_the_sample("30");
        EVENTUALLY(user.has_finished("stories"));

        const std::filesystem::path file = scratch.write("mine.gguf", "precious");
        user.open_export_dialog();
        user.choose("export_type", "q8_0");
        user.type("export_destination", file.c_str());
        answer<QMessageBox>([&] { user.click("start_export"); },
                            [](QMessageBox& box) { box.defaultButton()->click(); });
        QCOMPARE(contents_of(file), "precious");
        answer<QMessageBox>([&] { user.click("start_export"); }, agree);
        EVENTUALLY(!user.shows("start_export"));
        QVERIFY(user.text("export_report").contains("In q8_0, its loss"));
        user.click("copy_command");
        QVERIFY(QApplication::clipboard()->text().startsWith("llama-completion -m " + QString(file.c_str())));
        user.click("close_export");

        user.drop(scratch.write("page.gguf", "<!doctype html>"));
        EVENTUALLY(user.text("get_error").contains("page.gguf is a web page"));
        user.type("repository", "not an id");
        user.click("download");
        EVENTUALLY(user.text("get_error").contains("not the id of a model"));

        const QAbstractItemModelTester tester(user.find<QAbstractItemView>("models")->model());
        user.drop(file);
        EVENTUALLY(user.text("model_title") == "mine");
        user.type("composer", "Once");
        user.click("send");
        EVENTUALLY(user.find("new_conversation")->isEnabled());
        QVERIFY(user.text("transcript").size() > 10);
        QVERIFY(user.text("reply_speed").contains("tokens a second"));
        answer<QMessageBox>([&] { user.click("remove_model"); }, agree);
        EVENTUALLY(user.shows("title"));
        QVERIFY(std::filesystem::exists(file));

        // As from a file manager, with several files selected.
        const std::filesystem::path twin = scratch.write("twin.gguf", contents_of(file));
        user.window().open({.files = {file, scratch / "page.gguf", twin}});
        EVENTUALLY(user.text("get_error").contains("page.gguf is a web page") && user.rows("models") == 1);
        user.window().open({.files = {file, twin}});
        EVENTUALLY(user.text("model_title") == "twin" && user.rows("models") == 2);
    }
};
// NOLINTEND(readability-convert-member-functions-to-static, misc-use-internal-linkage)

}  // namespace parrotlet::test

QTEST_MAIN(parrotlet::test::WindowTest)

#include "window_test.moc"
