#include "app/window/widgets/device_list.h"

#include "app/window/strings.h"

namespace parrotlet::window {

void list_devices(LatestJob& job, QComboBox& list, const QString& wanted) {
    job.post(request::ListDevices{}, on_events([&list, wanted](const event::DevicesListed& listed) {
                 for (const gpu::DeviceInfo& device : listed.devices) {
                     QString kind = QCoreApplication::translate("Devices", "GPU: %1");
                     if (device.kind == gpu::DeviceKind::cpu) kind = "%1";
                     if (device.kind == gpu::DeviceKind::software_vulkan)
                         kind = QCoreApplication::translate("Devices", "Software Vulkan (slow): %1");
                     list.addItem(kind.arg(to_qt(device.name)), to_qt(device.id));
                     if (to_qt(device.id) == wanted) list.setCurrentIndex(list.count() - 1);
                 }
             }));
}

}  // namespace parrotlet::window
