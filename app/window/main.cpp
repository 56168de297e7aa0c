// parrotlet: the window's arguments, and its start and end.
#include <QApplication>
#include <QCommandLineParser>
#include <QTimer>
#include <iostream>

#include "app/window/main_window.h"
#include "engine/store/home.h"
#include "system/quit_requests.h"

namespace parrotlet::window {
namespace {

int show_window() {
    QCommandLineParser parser;
    parser.setApplicationDescription(
        MainWindow::tr("Parrotlet trains small GPTs on your own text, and chats with them."));
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addOption(
        {"home", MainWindow::tr("The library's folder (default: $PARROTLET_HOME, else the data folder)."), "DIR"});
    parser.addPositionalArgument(
        "FILE", MainWindow::tr("Text files or folders to start a new run with, or models to open."), "[FILE...]");
    parser.process(*QApplication::instance());
    TextSource text;
    for (const QString& file : parser.positionalArguments()) text.files.emplace_back(file.toStdString());

    const system::QuitRequests quit_requests;
    MainWindow window(parser.isSet("home") ? std::filesystem::path(parser.value("home").toStdString())
                                           : default_home());
    window.open(text);
    window.show();
    window.activateWindow();

    // Ctrl+C in the terminal, or a shutdown, saves the run as closing the window does.
    QTimer watch;
    QObject::connect(&watch, &QTimer::timeout, &window, [&] {
        if (quit_requests.take()) QApplication::exit();
    });
    watch.start(std::chrono::milliseconds(200));
    return QApplication::exec();
}

}  // namespace
}  // namespace parrotlet::window

int main(int count, char** arguments) {
    const QApplication application(count, arguments);
    QApplication::setApplicationName("Parrotlet");
    QApplication::setDesktopFileName("parrotlet");
    QApplication::setApplicationVersion(PARROTLET_VERSION);
    try {
        return parrotlet::window::show_window();
    } catch (const std::exception& error) {
        std::cerr << "error: " << error.what() << '\n';
        return 1;
    }
}
