// Works each control of the Chat tab.
#include <QClipboard>
#include <QInputDialog>
#include <QMenu>
#include <QProcess>
#include <QScrollBar>
#include <QSlider>
#include <QTextBlock>

#include "app/window/chat/transcript.h"
#include "engine/store/library.h"
#include "tests/app/window_driver.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

using window::Transcript;

constexpr auto awkward_json = R"(["2*3*4", "__a__\\n"])";
constexpr auto verse = "The green parrot flew over the sleeping harbour town at dawn.\n";

/// Clicks the first link whose address starts so.
void follow(Transcript& transcript, const QString& address) {
    QCoreApplication::processEvents();
    for (QTextCursor cursor(transcript.document()); cursor.movePosition(QTextCursor::Right);) {
        if (cursor.atBlockStart() || !cursor.charFormat().anchorHref().startsWith(address)) continue;
        transcript.setTextCursor(cursor);
        QTest::mouseClick(transcript.viewport(), Qt::LeftButton, {}, transcript.cursorRect().center() - QPoint(2, 0));
        return;
    }
    qFatal("there is no link %s", qPrintable(address));
}

/// The window on the Chat tab of a copy of the library.
class Chatter : public WindowDriver {
public:
    explicit Chatter(const std::filesystem::path& home) : WindowDriver(home) {
        wait_for([this] { return text("title") == "verse"; });
        open_tab(1);
        click("sampling");
        wait_for([this] { return shows("checkpoint"); });
    }

    static void wait_for(const std::function<bool()>& condition) {
        if (!QTest::qWaitFor(condition, 120'000)) qFatal("it never happened");
    }
    void settle() {
        wait_for([this] { return text("send") != "Stop"; });
    }
    void say(const QString& message) {
        type("composer", message);
        click("send");
        settle();
    }
    Transcript& transcript(const QString& name = "transcript") { return *find<Transcript>(name); }
    QString reply(const QString& name = "transcript") {
        return QString::fromStdString(transcript(name).turns().back().exchange.reply);
    }
    void act(const char* name) {
        for (QAction* action : find("conversation_actions")->findChildren<QAction*>(name)) action->trigger();
    }
};

}  // namespace

// NOLINTBEGIN(readability-convert-member-functions-to-static, misc-use-internal-linkage): Qt Test finds them as slots
class ChatTest : public QObject {
    Q_OBJECT

    Scratch scratch_;
    std::filesystem::path home_;

    std::vector<Conversation> stored() { return Library(home_).conversations({.run = 1}); }

private Q_SLOTS:
    void initTestCase() {  // NOLINT(readability-identifier-naming): Qt Test's name
        std::string text;
        for (int line = 0; line < 300; ++line) text += verse;
        const QStringList options = QString(
                                        "--name verse --tokenizer char --steps 400 --save-every 10 --layers 1 --width "
                                        "32 --context 64 --batch 8 --infill")
                                        .split(' ');
        const QStringList arguments{"--home", (scratch_ / "original").c_str(), "train",
                                    scratch_.write("verse.txt", text).c_str()};
        QCOMPARE(
            QProcess::execute(QCoreApplication::applicationDirPath() + "/../bin/parrotlet-cli", arguments + options),
            0);
    }

    void init() {
        home_ = scratch_ / QTest::currentTestFunction();
        std::filesystem::copy(scratch_ / "original", home_, std::filesystem::copy_options::recursive);
    }

    void a_reply_can_be_stopped_regenerated_edited_and_copied() {
        Chatter user(home_);
        user.type("tokens", "100000000");
        user.type("logit_bias", "256-inf");
        user.type("composer", "The green");
        user.click("send");
        EVENTUALLY(user.text("transcript").size() > 200);
        user.click("send");
        user.settle();
        QVERIFY(user.reply().size() > 100);

        Library(home_).add_exchange({.run = 1}, {.id = stored().at(0).id}, {.message = "From", .reply = " elsewhere"},
                                    {});
        user.type("tokens", "7");
        user.choose("preset", "Always");
        follow(user.transcript(), "regenerate:0");
        user.settle();
        QCOMPARE(user.reply(), " parrot");
        follow(user.transcript(), "copy:0");
        QCOMPARE(QApplication::clipboard()->text(), "The green parrot");
        user.say("The");
        follow(user.transcript(), "regenerate:1");
        user.settle();
        QCOMPARE(stored().at(0).dialogue.exchanges.at(1).message, "From");
        QCOMPARE(stored().at(0).dialogue.exchanges.size(), 3);
        QVERIFY(!user.text("transcript").contains("no longer sees"));

        user.type("composer", "a draft");
        follow(user.transcript(), "edit:0");
        QCOMPARE(user.text("composer"), "The green");
        user.say("The green parrot flew over the sleeping");
        QCOMPARE(user.reply(), " harbou");
        QCOMPARE(user.text("composer"), "a draft");
        QCOMPARE(stored().at(0).dialogue.exchanges.size(), 3);
        QCOMPARE(stored().at(1).dialogue.exchanges.size(), 1);

        user.say(QString(verse).trimmed());
        QVERIFY(user.text("transcript").contains("no longer sees"));
    }

    void the_settings_shape_a_reply_and_a_fault_in_them_loses_nothing() {
        Chatter user(home_);
        user.choose("preset", "Always");
        user.type("stop_strings", "zzz|over");
        user.type("system_prompt", "dawn.");
        user.say("The green");
        QCOMPARE(user.reply(), " parrot flew ");
        QCOMPARE(stored().at(0).dialogue.system_prompt, "dawn.");

        user.type("constraint", R"({"enum": ["yes"]})");
        user.say("The");
        QCOMPARE(user.reply(), "\"yes\"");
        user.choose("constraint_kind", "grammar");
        user.say("The end");
        QVERIFY(user.text("chat_error").contains("line 1, column 1"));
        QCOMPARE(user.text("composer"), "The end");
        user.type("constraint", R"(root ::= [0-9]{3})");
        user.type("suffix", " parrots");
        user.say("The ");
        QVERIFY(user.reply().contains(QRegularExpression("^[0-9]{3} parrots$")));

        user.type("sampler_order", "top_q");
        user.say("The");
        QVERIFY(user.text("chat_error").contains("top_q"));
        user.type("temperature", "2");
        QCOMPARE(user.find<QComboBox>("preset")->currentIndex(), -1);
    }

    void tokens_show_their_probabilities_and_copies_their_source() {
        {
            Chatter user(home_);
            user.choose("preset", "Always");
            user.type("tokens", "45");
            user.say("The green");
        }
        Chatter user(home_);
        user.choose("lens", "copies");
        EVENTUALLY(user.text("transcript").contains("100% is copied. Stretch 1 of 1 is from document 1, line 1"));
        follow(user.transcript(), "source:0");
        user.choose("lens", "probabilities");
        EVENTUALLY(user.transcript().turns().back().choices.size() == 45);
        const Choice choice = user.transcript().turns().back().choices.at(3);
        QVERIFY(choice.taken.probability > 0.5);
        user.type("tokens", "1");
        follow(user.transcript(), "token:0/3");
        user.find<QMenu>("alternatives")->actions().at(2)->trigger();
        user.settle();
        QVERIFY(user.reply().startsWith(" pa" + QString::fromStdString(choice.likeliest.at(1).bytes)));
    }

    void two_checkpoints_answer_side_by_side() {
        Chatter user(home_);
        user.choose("preset", "Always");
        EVENTUALLY(user.find<QComboBox>("rival")->count() == 2);
        user.choose("rival", "verse");
        EVENTUALLY(user.shows("second_checkpoint"));
        QTest::keyClick(user.find<QSlider>("second_checkpoint"), Qt::Key_Home);
        QCOMPARE(user.text("second_source"), "Step 10");
        user.say("The green");
        QCOMPARE(user.reply().left(30), " parrot flew over the sleeping");
        QVERIFY(!user.reply("second_transcript").isEmpty() && user.reply("second_transcript") != user.reply());
    }

    void conversations_can_be_searched_renamed_exported_and_deleted() {
        Chatter user(home_);
        user.say("Alpha ```");
        user.click("new_conversation");
        user.say("Beta");
        user.type("search_conversations", "alpha");
        QCOMPARE(user.find<QComboBox>("conversations")->count(), 1);
        QVERIFY(user.text("transcript").startsWith("Alpha"));
        answer<QInputDialog>([&] { user.act("rename_conversation"); },
                             [](QInputDialog& dialog) {
                                 dialog.setTextValue("<b>Mine");
                                 dialog.accept();
                             });
        EVENTUALLY(user.find<QComboBox>("conversations")->currentText() == "<b>Mine");
        QCOMPARE(stored().at(0).title, "<b>Mine");
        user.save("export_conversation", home_ / "out");
        QVERIFY(contents_of(home_ / "out.md").starts_with("## You\n\n````\nAlpha ```\n````\n"));
        scratch_.write(home_ / "out.md", "precious");
        QTimer refusal;
        connect(&refusal, &QTimer::timeout, this, [] {
            auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget());
            if (box != nullptr) box->defaultButton()->click();
        });
        refusal.start(10);
        user.save("export_conversation", home_ / "out");
        refusal.stop();
        QCOMPARE(contents_of(home_ / "out.md"), "precious");
        answer<QMessageBox>([&] { user.act("delete_conversation"); }, agree);
        EVENTUALLY(user.text("transcript").isEmpty());
        QCOMPARE(stored().size(), 1);
    }

    void scrolling_up_brings_in_every_earlier_turn() {
        Transcript transcript;
        transcript.show();
        std::vector<window::Turn> turns;
        QString expected;
        for (int number = 0; number < 130; ++number) {
            turns.push_back({.exchange = {.message = std::to_string(number), .reply = "- a\n- b"}});
            expected += QString::number(number) + "ab";
        }
        transcript.set_turns(turns, true);
        QVERIFY(!transcript.toPlainText().startsWith('0'));
        EVENTUALLY((transcript.verticalScrollBar()->triggerAction(QScrollBar::SliderToMinimum),
                    transcript.toPlainText().startsWith('0')));
        QCOMPARE(transcript.toPlainText().remove(QRegularExpression("Copy|Edit|Regenerate|\\s")), expected);
    }

    void markdown_is_formatted_but_loads_and_links_nothing_and_thoughts_fold() {
        Transcript transcript;
        transcript.show();
        const window::Turn turn{.exchange = {.message = "**Hi**",
                                             .reply = "<think>\nHmm.\n</think>\n\n# Title\n- **bold** <b>tag</b>\n- "
                                                      "![a](/etc/a.png) [here](regenerate:0/0)"}};
        transcript.set_turns({turn, turn}, true);
        const QString text = transcript.toPlainText();
        QVERIFY(text.startsWith("**Hi**") && !text.contains("Hmm") && !text.contains('#'));
        QVERIFY(text.contains("bold <b>tag</b>") && text.contains("here (regenerate:0/0)"));
        QVERIFY(!transcript.toHtml().contains("<img"));
        QCOMPARE(transcript.toHtml().count("href=\"regenerate"), 2);
        follow(transcript, "thoughts:0");
        QCOMPARE(transcript.toPlainText().count("Hmm."), 1);
        follow(transcript, "thoughts:0");
        transcript.set_turn(1, turn);
        QCOMPARE(transcript.toPlainText(), text);

        transcript.set_turns({{.exchange = {.reply = "[words](<> '<b>title</b>')"}}}, true);
        const QTextCursor words = transcript.document()->find("words");
        QVERIFY(!words.isNull() && words.charFormat().toolTip().isEmpty());

        for (const char* verbatim : {"Rain falls,\nand falls.", awkward_json}) {
            transcript.set_turns({{.exchange = {.reply = verbatim}}}, true);
            QVERIFY(transcript.toPlainText().contains(verbatim));
        }
    }
};
// NOLINTEND(readability-convert-member-functions-to-static, misc-use-internal-linkage)

}  // namespace parrotlet::test

QTEST_MAIN(parrotlet::test::ChatTest)
#include "chat_test.moc"
