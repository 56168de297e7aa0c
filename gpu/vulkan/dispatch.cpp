#include "gpu/vulkan/dispatch.h"

#include <algorithm>

#include "gpu/vulkan/hazards.h"

namespace parrotlet::gpu::vulkan {
namespace {

constexpr size_t most_sums = most_tensors / 2;

}  // namespace

Operands Dispatch::operands() {
    Operands all;
    for (Tensor& tensor : reads) all.push_back(&tensor);
    for (Tensor& tensor : writes) all.push_back(&tensor);
    return all;
}

size_t groups_for_quads(size_t rows, size_t columns) {
    return divide_up(rows * divide_up(columns, 4), usual_threads);
}

void DispatchList::add(Dispatch dispatch) {
    for (const Tensor* operand : dispatch.operands()) finish_sums_in(*operand);
    append(std::move(dispatch));
}

void DispatchList::add_sum(const Tensor& parts, const Tensor& out, bool adds) {
    finish_sums_in(out);
    sums_.push_back({.parts = parts, .out = out, .adds = adds});
    if (sums_.size() == most_sums) finish_sums();
}

std::vector<Dispatch> DispatchList::finish() {
    finish_sums();
    return std::move(dispatches_);
}

void DispatchList::finish_sums_in(const Tensor& tensor) {
    const auto is_due = [&](const Sum& sum) { return BoundRange(sum.out).overlaps(BoundRange(tensor)); };
    if (tensor && std::ranges::any_of(sums_, is_due)) finish_sums();
}

void DispatchList::finish_sums() {
    if (sums_.empty()) return;
    Dispatch dispatch{.shader = "sum_parts"};
    for (const Sum& sum : std::exchange(sums_, {})) {
        // A thread that added up hundreds of parts alone would spend its time waiting for memory.
        const size_t lanes = std::clamp<size_t>(std::bit_floor(sum.parts.rows / sum.out.rows / 8), 1, 32);
        const size_t groups = groups_for_quads(sum.out.rows * lanes, sum.out.columns);
        dispatch.reads.push_back(sum.parts);
        dispatch.writes.push_back(sum.out);
        dispatch.groups += groups;
        dispatch.arguments.insert(dispatch.arguments.end(), {groups, lanes, sum.adds});
    }
    dispatch.reads.resize(most_sums);
    dispatch.writes.resize(most_sums);
    dispatch.arguments.resize(3 * most_sums, 0U);
    append(std::move(dispatch));
}

void DispatchList::append(Dispatch dispatch) {
    if (dispatch.label.empty()) {
        dispatch.label = dispatch.shader;
        std::ranges::replace(dispatch.label, '_', ' ');
    }
    if (dispatch.bytes == 0) {
        for (const Tensor* operand : dispatch.operands()) dispatch.bytes += static_cast<double>(operand->bytes());
    }
    dispatches_.push_back(std::move(dispatch));
}

}  // namespace parrotlet::gpu::vulkan
