#include "tests/support/devices.h"

#include <map>

#include "gpu/cpu/cpu_device.h"
#include "gpu/vulkan/vulkan_device.h"

namespace parrotlet::test {
namespace {

/// Closes the devices before exit, while the validation layers still exist and can report a leak.
class OpenDevices : public testing::Environment {
public:
    void TearDown() override { devices.clear(); }
    std::map<Target, std::unique_ptr<gpu::Device>> devices;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest's way to register an environment.
auto* const open_devices = static_cast<OpenDevices*>(testing::AddGlobalTestEnvironment(new OpenDevices));

std::unique_ptr<gpu::Device> open(Target target) {
    // An odd number, so that work never divides evenly.
    if (target == Target::cpu || target == Target::cpu_bf16) return gpu::open_cpu(3);
    if (gpu::list_vulkan_devices().empty())
        throw std::runtime_error("the tests need a Vulkan driver, such as Mesa's lavapipe");
    return gpu::open_vulkan(0, {.allow_f16 = target == Target::vulkan_f16,
                                .on_validation_message = [](std::string_view message) { ADD_FAILURE() << message; }});
}

}  // namespace

std::string name_of(Target target) {
    return std::array{"cpu", "cpu_bf16", "vulkan_f32", "vulkan_f16"}.at(static_cast<size_t>(target));
}

gpu::Device& device_for(Target target) {
    std::unique_ptr<gpu::Device>& device = open_devices->devices[target];
    if (!device) device = open(target);
    return *device;
}

}  // namespace parrotlet::test
