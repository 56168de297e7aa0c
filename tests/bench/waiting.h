// Waits for the window to get somewhere, and notes how long it stalls on the way.
#pragma once

#include <QElapsedTimer>
#include <QEventLoop>
#include <QTimer>

namespace parrotlet::test {

struct Wait {
    qint64 milliseconds = 0;
    qint64 longest_stall = 0;  ///< How much later than asked the window got round to a look.
};

inline Wait wait_until(const std::function<bool()>& condition, int look_every_ms = 2) {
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

}  // namespace parrotlet::test
