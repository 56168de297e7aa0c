#include "gpu/vulkan/vulkan_device.h"

#include "gpu/memory_plan.h"
#include "gpu/vulkan/executable.h"

namespace parrotlet::gpu {
namespace {

class VulkanDevice final : public Device {
public:
    VulkanDevice(size_t index, const VulkanOptions& options)
        : context_(std::make_shared<vulkan::Context>(index, options)) {}

    [[nodiscard]] const DeviceInfo& info() const override { return context_->info(); }

    std::unique_ptr<Executable> compile(Program program) override {
        std::vector<vulkan::Dispatch> dispatches = vulkan::dispatches_for(program);
        std::vector<Operands> steps;
        steps.reserve(dispatches.size());
        for (vulkan::Dispatch& dispatch : dispatches) steps.push_back(dispatch.operands());
        place_temporaries(*this, program, steps);
        return std::make_unique<vulkan::VulkanExecutable>(context_, std::move(dispatches));
    }

private:
    std::shared_ptr<Buffer> allocate_buffer(size_t bytes, Placement placement) override {
        return std::make_shared<vulkan::VulkanBuffer>(context_, bytes, placement);
    }

    std::shared_ptr<vulkan::Context> context_;
};

}  // namespace

std::vector<DeviceInfo> list_vulkan_devices() {
    try {
        const vulkan::Instance instance({});
        std::vector<DeviceInfo> devices;
        for (const vulkan::Adapter& adapter : instance.adapters()) devices.push_back(adapter.info);
        return devices;
    } catch (const std::runtime_error&) {
        return {};  // No loader, or no driver.
    }
}

std::unique_ptr<Device> open_vulkan(size_t index, const VulkanOptions& options) {
    return std::make_unique<VulkanDevice>(index, options);
}

}  // namespace parrotlet::gpu
