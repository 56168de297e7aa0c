#include "gpu/vulkan/submissions.h"

#include <algorithm>
#include <cmath>

namespace parrotlet::gpu::vulkan {
namespace {

double seconds_for(const Dispatch& dispatch, const Kernels& kernels) {
    const auto is_half = [](const Tensor& tensor) { return tensor.type == DataType::f16; };
    const bool in_halves = kernels.for_f16 && std::ranges::any_of(dispatch.reads, is_half);
    // Attention, and a matmul of an awkward shape, fall well short of the best speed.
    const double flops_per_second =
        (in_halves ? *kernels.for_f16 : kernels.for_f32).flops_per_second() * (dispatch.shader == "matmul" ? 0.7 : 0.3);
    constexpr double seconds_to_start = 5e-6;
    return seconds_to_start + dispatch.flops / flops_per_second + dispatch.bytes / kernels.bytes_per_second;
}

}  // namespace

std::vector<Submission> plan_submissions(std::vector<Dispatch>& dispatches, const Target& target, double most_seconds) {
    std::vector<Submission> submissions(1);
    for (const Dispatch& whole : std::exchange(dispatches, {})) {
        const auto by_time = static_cast<size_t>(std::ceil(seconds_for(whole, target.kernels) / most_seconds));
        const size_t groups = std::min(divide_up(whole.groups, by_time), target.limits.groups);
        for (size_t first = 0; first < whole.groups; first += groups) {
            Dispatch& part = dispatches.emplace_back(whole);
            part.first_group = first;
            part.groups = std::min(groups, whole.groups - first);
            const double share = static_cast<double>(part.groups) / static_cast<double>(whole.groups);
            part.flops *= share;
            part.bytes *= share;

            const double seconds = seconds_for(part, target.kernels);
            if (submissions.back().seconds > 0 && submissions.back().seconds + seconds > most_seconds)
                submissions.push_back({.first = dispatches.size() - 1});
            submissions.back().end = dispatches.size();
            submissions.back().seconds += seconds;
        }
    }
    return submissions;
}

}  // namespace parrotlet::gpu::vulkan
