#include "gpu/recompute.h"

#include <algorithm>
#include <map>
#include <set>

namespace parrotlet::gpu {
namespace {

/// The first op that names a temporary, and the last of the forward pass.
struct Use {
    size_t first = 0;
    size_t last_forward = 0;
};

template <class Visit>
void for_temporaries(Op& op, const Visit& visit) {
    for (Tensor* operand : operands_of(op)) {  // NOLINT(misc-const-correctness): some visitors change it
        if (operand->temporary != 0) visit(operand->temporary);
    }
}

/// A layer in several parts has a product for each.
bool fills_part_of(const Op& op, size_t temporary) {
    const auto* product = std::get_if<Matmul>(&op);
    return product != nullptr && product->out.temporary == temporary;
}

}  // namespace

void recompute_stages(Program& program, size_t forward_ops) {
    std::vector<Op>& ops = program.ops();
    std::map<size_t, Use> uses;
    for (size_t index = 0; index < forward_ops; ++index) {
        for_temporaries(ops[index],
                        [&](size_t id) { uses.emplace(id, Use{index}).first->second.last_forward = index; });
    }

    const std::vector<size_t>& ends = program.stage_ends();
    for (size_t stage = 1; stage < ends.size(); ++stage) {
        // A temporary that lives within the stage gets a twin, which takes its place in the backward pass.
        std::map<size_t, size_t> twins;
        for (const auto& [id, use] : uses) {
            if (use.first >= ends[stage - 1] && use.last_forward < ends[stage]) twins[id] = program.twin_of(id);
        }
        std::set<size_t> needed;
        const auto use_twins = [&](Op& op) {
            for_temporaries(op, [&](size_t& id) {
                if (!twins.contains(id)) return;
                needed.insert(id);
                id = twins[id];
            });
        };

        size_t first_need = ops.size();
        for (size_t index = forward_ops; index < ops.size(); ++index) {
            use_twins(ops[index]);
            if (!needed.empty()) first_need = std::min(first_need, index);
        }
        for (size_t index = ends[stage]; index-- > ends[stage - 1];) {
            const auto makes = [&](size_t id) { return uses[id].first == index || fills_part_of(ops[index], id); };
            if (std::ranges::none_of(needed, makes)) continue;
            Op again = ops[index];
            use_twins(again);
            ops.insert(ops.begin() + static_cast<std::ptrdiff_t>(first_need), std::move(again));
        }
    }
}

}  // namespace parrotlet::gpu
