// A program: a flat list of ops that a device compiles once and runs many times.
#pragma once

#include <utility>
#include <vector>

#include "gpu/ops.h"

namespace parrotlet::gpu {

class Program {
public:
    /// `precision` is the type of activations; the residual stream and statistics are always f32.
    explicit Program(DataType precision = DataType::f32) : precision_(precision) {}

    /// A tensor that lives from the first op that names it to the last.
    Tensor temporary(size_t rows, size_t columns, DataType type) {
        temporaries_.push_back(
            {.temporary = temporaries_.size() + 1, .rows = rows, .columns = columns, .stride = columns, .type = type});
        return temporaries_.back();
    }

    Tensor activation(size_t rows, size_t columns) { return temporary(rows, columns, stored_as(precision_)); }
    [[nodiscard]] DataType precision() const { return precision_; }

    void record(Op op) { ops_.push_back(std::move(op)); }

    /// The number of a new temporary like the one with this number.
    size_t twin_of(size_t number) {
        const Tensor original = temporaries_.at(number - 1);
        return temporary(original.rows, original.columns, original.type).temporary;
    }

    /// A stage, such as a layer, is what can be recomputed as a whole. The first starts where the first call is made.
    void end_stage() { stage_ends_.push_back(ops_.size()); }
    [[nodiscard]] const std::vector<size_t>& stage_ends() const { return stage_ends_; }

    /// The temporary of which `view` is a part.
    [[nodiscard]] const Tensor& whole(const Tensor& view) const { return temporaries_.at(view.temporary - 1); }

    [[nodiscard]] const std::vector<Tensor>& temporaries() const { return temporaries_; }
    [[nodiscard]] std::vector<Op>& ops() { return ops_; }

private:
    DataType precision_;
    std::vector<Tensor> temporaries_;
    std::vector<Op> ops_;
    std::vector<size_t> stage_ends_;
};

}  // namespace parrotlet::gpu
