#include "system/quit_requests.h"

#include <csignal>
#include <initializer_list>

namespace parrotlet::system {
namespace {

std::atomic<bool> requested = false;

void handle_with(void (*handler)(int)) {
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, handler);
    // Under nohup, a closed terminal must go on meaning nothing.
    if (std::signal(SIGHUP, handler) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

}  // namespace

QuitRequests::QuitRequests() : requested_(requested) {
    requested = false;
    handle_with([](int signal) {
        requested = true;
        if (signal != SIGHUP) std::signal(signal, SIG_DFL);  // The terminal and its shell each send a SIGHUP.
    });
}

QuitRequests::~QuitRequests() {
    handle_with(SIG_DFL);
}

}  // namespace parrotlet::system
