// Stands in for the Vulkan loader, and fails a submission when a file in the working folder asks for that.
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <filesystem>
#include <set>
#include <string_view>

namespace {

PFN_vkGetDeviceProcAddr real_device_function = nullptr;
PFN_vkQueueSubmit real_submit = nullptr;

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
    static std::set<VkQueue> lost;
    if (std::filesystem::remove("lose-once") || std::filesystem::exists("lose-always")) lost.insert(queue);
    if (lost.contains(queue)) return VK_ERROR_DEVICE_LOST;
    if (std::filesystem::remove("exhaust-once")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    return real_submit(queue, count, submissions, fence);
}

template <class Function>
PFN_vkVoidFunction replace(PFN_vkVoidFunction found, Function& real, Function ours) {
    real = reinterpret_cast<Function>(found);
    return reinterpret_cast<PFN_vkVoidFunction>(ours);
}

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
    if (std::string_view(name) == "vkGetDeviceProcAddr") return reinterpret_cast<PFN_vkVoidFunction>(device_function);
    const PFN_vkVoidFunction found = real_device_function(device, name);
    return std::string_view(name) == "vkQueueSubmit" ? replace(found, real_submit, submit) : found;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): Vulkan's name for it
extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
    static const auto real =
        reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr"));
    if (std::string_view(name) == "vkGetInstanceProcAddr")
        return reinterpret_cast<PFN_vkVoidFunction>(vkGetInstanceProcAddr);
    const PFN_vkVoidFunction found = real(instance, name);
    const bool is_wanted = std::string_view(name) == "vkGetDeviceProcAddr";
    return is_wanted ? replace(found, real_device_function, device_function) : found;
}
