#include "tests/support/devices.h"

#include <map>

#include "gpu/cpu/cpu_device.h"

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

const gpu::vulkan::Offer& first_offer() {
    static const std::vector<gpu::vulkan::Offer> offers = gpu::list_vulkan_devices();
    if (offers.empty()) throw std::runtime_error("the tests need a Vulkan driver, such as Mesa's lavapipe");
    return offers.front();
}

std::unique_ptr<gpu::Device> open(Target target) {
    using namespace gpu::vulkan;
    // An odd number, so that work never divides evenly.
    if (target == Target::cpu || target == Target::cpu_bf16) return gpu::open_cpu(3);
    gpu::VulkanOptions options = validated();
    Kernels& kernels = options.kernels.emplace();
    if (target == Target::vulkan_f16) kernels = {.for_f16 = Products(), .integer_dot = first_offer().info.integer_dot};
    if (target == Target::vulkan_cooperative)
        kernels.for_f16 = Products{.cooperative = true, .fragment = first_offer().fragments.front()};
    if (target == Target::vulkan_small) {
        // The least that Vulkan allows, but for bindings and groups, which are far below even that. The fragments have
        // the uneven sides of NVIDIA's and Intel's cooperative matrices, which no software driver offers.
        options.limits = Limits{.binding_bytes = 1 << 19, .buffer_bytes = 1 << 24, .groups = 50};
        kernels.for_f32 = {.fragment = {.crew = 8, .rows = 8, .columns = 16}, .tiles = {{32, 32, 16, 16}}};
        kernels.for_f16 = Products{.fragment = {.crew = 8, .rows = 16, .columns = 8}, .tiles = {{128, 64, 32, 16}}};
    }
    return gpu::open_vulkan(0, options);
}

}  // namespace

std::string name_of(Target target) {
    return std::array{"cpu", "cpu_bf16", "vulkan_f32", "vulkan_f16", "vulkan_small", "vulkan_cooperative"}.at(
        static_cast<size_t>(target));
}

gpu::VulkanOptions validated() {
    return {.on_validation_message = [](std::string_view message) { ADD_FAILURE() << message; }};
}

std::string obstacle_to(Target target) {
    if (target == Target::cpu_bf16 && !gpu::describe_cpu().bf16) return "bf16";
    if (target == Target::vulkan_cooperative && first_offer().fragments.empty()) return "cooperative matrices";
    return {};
}

gpu::Device& device_for(Target target) {
    std::unique_ptr<gpu::Device>& device = open_devices->devices[target];
    if (!device) device = open(target);
    return *device;
}

}  // namespace parrotlet::test
