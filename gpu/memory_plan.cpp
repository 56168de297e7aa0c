#include "gpu/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace parrotlet::gpu {

MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes, size_t largest_buffer) {
    std::vector<size_t> by_birth(lifetimes.size());
    std::iota(by_birth.begin(), by_birth.end(), 0);
    std::ranges::stable_sort(by_birth, {}, [&](size_t index) { return lifetimes[index].first_step; });

    MemoryPlan plan{.offsets = std::vector<size_t>(lifetimes.size())};
    std::map<size_t, Lifetime> alive;  // By offset.
    for (const size_t index : by_birth) {
        const Lifetime& newcomer = lifetimes[index];
        if (newcomer.bytes == 0) continue;
        std::erase_if(alive, [&](const auto& entry) { return entry.second.last_step < newcomer.first_step; });
        size_t offset = 0;
        for (const auto& [taken, resident] : alive) {
            if (offset + newcomer.bytes <= taken) break;
            offset = std::max(offset, round_up(taken + resident.bytes, tensor_alignment));
            if (offset % largest_buffer + newcomer.bytes > largest_buffer) offset = round_up(offset, largest_buffer);
        }
        alive[offset] = newcomer;
        plan.offsets[index] = offset;
        plan.bytes = std::max(plan.bytes, offset + newcomer.bytes);
    }
    return plan;
}

void place_temporaries(Device& device, const Program& program, const std::vector<Operands>& steps) {
    std::vector<Lifetime> lifetimes(program.temporaries().size());
    Operands unplaced;
    for (size_t step = 0; step < steps.size(); ++step) {
        for (Tensor* operand : steps[step]) {  // NOLINT(misc-const-correctness): it is written below
            if (operand->temporary == 0) continue;
            Lifetime& lifetime = lifetimes[operand->temporary - 1];
            if (lifetime.bytes == 0) lifetime = {.bytes = program.whole(*operand).extent(), .first_step = step};
            lifetime.last_step = step;
            unplaced.push_back(operand);
        }
    }
    if (unplaced.empty()) return;

    // A temporary that no buffer can hold is left for the device to refuse.
    const size_t largest =
        std::max(device.info().largest_buffer / tensor_alignment * tensor_alignment,
                 round_up(std::ranges::max(lifetimes, {}, &Lifetime::bytes).bytes, tensor_alignment));
    const MemoryPlan plan = plan_memory(lifetimes, largest);
    std::vector<Tensor> arena;
    for (size_t rest = plan.bytes; rest > 0; rest -= std::min(rest, largest))
        arena.push_back(device.allocate(1, divide_up(std::min(rest, largest), sizeof(float))));
    for (Tensor* operand : unplaced) {
        const size_t offset = plan.offsets[operand->temporary - 1];
        operand->buffer = arena[offset / largest].buffer;
        operand->offset += offset % largest;
        operand->temporary = 0;
    }
}

void place_temporaries(Device& device, Program& program) {
    std::vector<Operands> steps;
    for (Op& op : program.ops()) steps.push_back(operands_of(op));
    place_temporaries(device, program, steps);
}

}  // namespace parrotlet::gpu
