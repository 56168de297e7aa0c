#include "app/cli/terminal.h"

#include <iostream>

#include "engine/error.h"
#include "system/quit_requests.h"

namespace parrotlet::cli {
namespace {

std::string_view option_for(Remedy remedy) {
    switch (remedy) {
        case Remedy::cpu: return " (--device cpu)";
        case Remedy::earlier_checkpoint: return " (--skip-damaged)";
        case Remedy::none: break;
    }
    return {};
}

}  // namespace

Terminal::Terminal(const std::filesystem::path& home, bool json)
    : json_(json), engine_(home, [this](JobId /*job*/, Event event) {
          const std::scoped_lock lock(mutex_);
          events_.push_back(std::move(event));
          arrived_.notify_one();
      }) {}

void Terminal::run(Request request, const std::function<void(const Event&)>& handler) {
    const system::QuitRequests quit_requests;
    const JobId job = engine_.post(std::move(request));
    for (;;) {
        if (quit_requests.take()) engine_.interrupt(job, Interruption::pause);
        std::unique_lock lock(mutex_);
        if (!arrived_.wait_for(lock, std::chrono::milliseconds(40), [this] { return !events_.empty(); })) continue;
        const Event event = std::move(events_.front());
        events_.pop_front();
        lock.unlock();

        if (const auto* ended = std::get_if<event::Ended>(&event)) {
            if (ended->cancelled) throw Cancelled();
            if (!ended->error.empty()) fail("{}{}", ended->error, option_for(ended->remedy));
            return;
        }
        if (const auto* tuning = std::get_if<event::TuningBegan>(&event))
            std::cerr << "Testing and tuning the kernels for " << printable(tuning->device_name)
                      << ". The result is kept.\n";
        handler(event);
    }
}

void Terminal::print(const Json& fields, const std::string& text) const {
    std::cout << (json_ ? fields.dump(-1, ' ', false, Json::error_handler_t::replace) : printable(text)) << '\n'
              << std::flush;
}

std::string printable(std::string_view text) {
    std::string shown;
    for (const char byte : text) {
        const bool is_control = static_cast<unsigned char>(byte) < ' ' && byte != '\n' && byte != '\t';
        shown += is_control ? std::string_view("\uFFFD") : std::string_view(&byte, 1);
    }
    return shown;
}

}  // namespace parrotlet::cli
