// Works the real window as a user would, by clicks and keys.
#pragma once

#include <QAbstractItemView>
#include <QApplication>
#include <QComboBox>
#include <QDropEvent>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>
#include <QTabBar>
#include <QTabWidget>
#include <QTest>
#include <QTextEdit>
#include <QTimer>

#include "app/window/charts/chart.h"
#include "app/window/main_window.h"

#define EVENTUALLY(condition) QVERIFY2(parrotlet::test::comes_true([&] { return condition; }), #condition)

namespace parrotlet::test {

/// It waits as long as a slow machine may need, and then for the widgets that came with the change to be shown.
inline bool comes_true(const std::function<bool()>& condition) {
    const bool has_come = QTest::qWaitFor(condition, 120'000);
    QTest::qWait(20);
    return has_come;
}

inline void agree(QMessageBox& box) {
    for (QAbstractButton* button : box.buttons()) {
        if (box.buttonRole(button) == QMessageBox::DestructiveRole) button->click();
    }
}

/// Answers the dialog that `open` shows.
template <class Dialog>
void answer(const std::function<void()>& open, const std::function<void(Dialog&)>& reply) {
    QTimer::singleShot(0, [&] { reply(dynamic_cast<Dialog&>(*QApplication::activeModalWidget())); });
    open();
}

class WindowDriver {
public:
    explicit WindowDriver(const std::filesystem::path& home) : window_(home) {
        window_.show();
        window_.activateWindow();
        if (!QTest::qWaitForWindowActive(&window_)) throw std::runtime_error("the window did not open");
    }

    window::MainWindow& window() { return window_; }

    template <class Kind = QWidget>
    Kind* find(const QString& name = {}) {
        const QList<Kind*> all = window_.findChildren<Kind*>(name);
        if (all.empty()) qFatal("the window has no %s", qPrintable(name));
        // Runs and models each have a chat.
        const auto visible =
            std::ranges::find_if(all, [](const QObject* each) { return each->property("visible").toBool(); });
        return visible != all.end() ? *visible : all.front();
    }

    bool shows(const QString& name) { return find(name)->isVisible(); }

    /// Empty if it is hidden.
    QString text(const QString& name) {
        const QWidget* widget = find(name);
        return widget->isVisible()
                   ? widget->property(widget->inherits("QAbstractScrollArea") ? "plainText" : "text").toString()
                   : QString();
    }

    void click(const QString& name) {
        if (!shows(name) || !find(name)->isEnabled()) qFatal("%s cannot be clicked", qPrintable(name));
        QTest::mouseClick(find(name), Qt::LeftButton);
    }

    /// Replaces what the field holds.
    void type(const QString& name, const QString& text) {
        QTest::keyClick(find(name), Qt::Key_A, Qt::ControlModifier);
        QTest::keyClick(find(name), Qt::Key_Delete);
        QTest::keyClicks(find(name), text);
    }

    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) {
        QTest::keyClick(window_.windowHandle(), key, modifiers);
    }

    void choose(const QString& name, const QString& data) {
        auto* list = find<QComboBox>(name);
        QTest::keyClick(list, Qt::Key_Home);
        for (int tries = 0; tries < list->count() && !list->currentData().toString().startsWith(data); ++tries)
            QTest::keyClick(list, Qt::Key_Down);
    }

    void open_tab(int index, const QString& name = "tabs") {
        auto* tabs = find<QTabWidget>(name)->tabBar();
        QTest::mouseClick(tabs, Qt::LeftButton, {}, tabs->tabRect(index).center());
    }

    void click_row(const QString& name, int row, Qt::KeyboardModifiers modifiers = {}) {
        const auto* view = find<QAbstractItemView>(name);
        QTest::mouseClick(view->viewport(), Qt::LeftButton, modifiers,
                          view->visualRect(view->model()->index(row, 0)).center());
    }

    int rows(const QString& name) { return find<QAbstractItemView>(name)->model()->rowCount(); }
    QString cell(const QString& name, int row, int column, int role = Qt::DisplayRole) {
        return find<QAbstractItemView>(name)->model()->index(row, column).data(role).toString();
    }

    /// Of the chart that shows. Empty if it has no such curve.
    window::Series curve(size_t index) {
        const std::vector<window::Curve>& curves = find<window::Chart>()->plot().curves;
        return index < curves.size() ? curves[index].points : window::Series();
    }

    /// Takes the action, and answers its question of where to save.
    void save(const QString& action, const std::filesystem::path& file) {
        auto* wanted = find<QStackedWidget>("pages")->currentWidget()->findChild<QAction*>(action);
        answer<QFileDialog>([&] { wanted->trigger(); },
                            [&](QFileDialog& dialog) {
                                dialog.findChild<QLineEdit*>("fileNameEdit")->setText(file.c_str());
                                static_cast<QDialog&>(dialog).accept();
                            });
    }

    /// On the page that an empty library shows.
    void choose_sample() {
        EVENTUALLY(shows("welcome_sample"));
        click("welcome_sample");
    }

    void choose_small_model(const QString& steps) {
        if (!shows("layers")) click("advanced");
        for (const auto& [field, value] : {std::pair<QString, QString>("layers", "1"),
                                           {"width", "32"},
                                           {"context", "16"},
                                           {"batch", "8"},
                                           {"steps", steps}})
            type(field, value);
    }

    void start_on_the_sample(const QString& steps) {
        choose_sample();
        choose_small_model(steps);
        click("start");
    }

    bool has_finished(const QString& run) { return text("title") == run && find<QAction>("extend")->isEnabled(); }

    void open_export_dialog() {
        click("export_button");
        EVENTUALLY(window_.findChild<QDialog*>() != nullptr && shows("start_export"));
    }

    void drop(const std::filesystem::path& file) {
        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(file.c_str())});
        QDragEnterEvent enter({}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QDropEvent drop({}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(&window_, &enter);
        QCoreApplication::sendEvent(&window_, &drop);
    }

private:
    window::MainWindow window_;
};

}  // namespace parrotlet::test
