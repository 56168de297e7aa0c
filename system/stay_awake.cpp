#include "system/stay_awake.h"

#include <systemd/sd-bus.h>

namespace parrotlet::system {
namespace {

/// What is asked for holds until the connection closes, so no answer is waited for. Null if there is no such bus.
template <class... Arguments>
std::shared_ptr<void> ask_to_inhibit(int (*open)(sd_bus**), const char* service, const char* path,
                                     const char* interface, const Arguments&... arguments) {
    sd_bus* bus = nullptr;
    if (open(&bus) < 0) return nullptr;
    const sd_bus_message_handler_t ignore = [](sd_bus_message*, void*, sd_bus_error*) { return 0; };
    sd_bus_call_method_async(bus, nullptr, service, path, interface, "Inhibit", ignore, nullptr, arguments...);
    sd_bus_flush(bus);
    return std::shared_ptr<sd_bus>(bus, sd_bus_close_unref);
}

constexpr unsigned against_suspending = 4;

}  // namespace

// logind's lock is a descriptor in its answer, which stays open while that lies unread. Desktops keep their own time.
StayAwake::StayAwake(const char* reason)
    : system_(ask_to_inhibit(sd_bus_open_system, "org.freedesktop.login1", "/org/freedesktop/login1",
                             "org.freedesktop.login1.Manager", "ssss", "idle", "Parrotlet", reason, "block")),
      desktop_(ask_to_inhibit(sd_bus_open_user, "org.freedesktop.portal.Desktop", "/org/freedesktop/portal/desktop",
                              "org.freedesktop.portal.Inhibit", "sua{sv}", "", against_suspending, 1, "reason", "s",
                              reason)) {}

}  // namespace parrotlet::system
