#include "gpu/layers.h"

#include <algorithm>

#include "gpu/memory_plan.h"

namespace parrotlet::gpu {
namespace {

/// Records `layer` once for each weight, and joins the results. Weights narrower than the input share it out in turn.
Tensor side_by_side(Program& p, const Matmul& layer, const std::vector<Tensor>& weights) {
    size_t outputs = 0;
    for (const Tensor& weight : weights) outputs += weight.rows;
    const Tensor out =
        layer.residual ? p.temporary(layer.a.rows, outputs, layer.residual.type) : p.activation(layer.a.rows, outputs);
    for (size_t first = 0, first_input = 0; const Tensor& weight : weights) {
        const auto own = [&](const Tensor& all) { return all ? all.slice_columns(first, weight.rows) : all; };
        p.record(Matmul{.a = layer.a.slice_columns(first_input % layer.a.columns, weight.columns),
                        .b = weight,
                        .bias = own(layer.bias),
                        .residual = own(layer.residual),
                        .out = own(out),
                        .transpose_b = true,
                        .activation = layer.activation});
        first += weight.rows;
        first_input += weight.columns;
    }
    return out;
}

}  // namespace

Tensor embed(Program& p, const Tensor& indices, const Tensor& table, const Tensor& residual) {
    Tensor out = p.temporary(indices.rows, table.columns, DataType::f32);
    p.record(Embed{.indices = indices, .table = table, .residual = residual, .out = out});
    return out;
}

Tensor linear(Program& p, const Tensor& x, const Affine& w, const Tensor& residual, Activation activation) {
    expect(x.columns == w.weight.columns, "a weight is as wide as its input");
    std::vector<Tensor> slabs = w.further_rows;
    slabs.insert(slabs.begin(), w.weight);
    Matmul layer{.a = x, .bias = w.bias, .residual = residual, .activation = activation};
    if (w.adapter.down) {
        const Tensor narrow = side_by_side(p, {.a = x}, {w.adapter.down});
        layer.residual = side_by_side(p, {.a = narrow, .residual = residual}, w.adapter.ups);
    }
    return side_by_side(p, layer, slabs);
}

Tensor swiglu(Program& p, const Tensor& gate_and_up) {
    const size_t width = gate_and_up.columns / 2;
    Tensor out = p.activation(gate_and_up.rows, width);
    p.record(
        SwiGlu{.gate = gate_and_up.slice_columns(0, width), .up = gate_and_up.slice_columns(width, width), .out = out});
    return out;
}

Route route(Program& p, const Tensor& x, const Affine& router, size_t active, const Balance& balance) {
    const size_t count = router.weight.rows;
    const Route op{.logits = p.temporary(x.rows, count, DataType::f32),
                   .out = p.temporary(x.rows, active, DataType::f32),
                   .routing = {.choices = p.temporary(x.rows * active, 1, DataType::i32),
                               .places = p.temporary(x.rows * active, 1, DataType::i32),
                               .bounds = p.temporary(count + 1, 1, DataType::i32)},
                   .balance = balance};
    p.record(Matmul{.a = x, .b = router.weight, .bias = router.bias, .out = op.logits, .transpose_b = true});
    p.record(op);
    return op;
}

Tensor experts(Program& p, const Tensor& x, const Route& route, const Affine& in, const Affine& out,
               const Tensor& residual) {
    const Routing& routing = route.routing;
    const size_t count = route.logits.columns;
    const size_t inner = out.weight.columns;
    const auto by_expert = [&](const Tensor& rows, const Tensor& weight, const Tensor& bias = {}) {
        Tensor result = p.activation(rows.rows, weight.rows / count);
        p.record(Matmul{.a = rows,
                        .b = weight,
                        .bias = bias,
                        .out = result,
                        .transpose_b = true,
                        .batch = count,
                        .bounds = routing.bounds});
        return result;
    };

    const Tensor rows = p.activation(routing.places.rows, x.columns);
    p.record(Spread{.x = x, .places = routing.places, .out = rows});
    const Tensor gates = in.weight.slice_rows(0, count * inner);
    const Tensor ups = in.further_rows.empty() ? in.weight.slice_rows(gates.rows, gates.rows) : in.further_rows.front();
    const Tensor biases = in.bias.reshaped(2 * count, inner);
    const ClampedSwiGlu expanded{.gate = by_expert(rows, gates),
                                 .up = by_expert(rows, ups),
                                 .gate_bias = biases.slice_rows(0, count),
                                 .up_bias = biases.slice_rows(count, count),
                                 .bounds = routing.bounds,
                                 .out = p.activation(rows.rows, inner)};
    p.record(expanded);
    const Combine combined{
        .rows = by_expert(expanded.out, out.weight, out.bias.reshaped(count, x.columns)),
        .places = routing.places,
        .shares = route.out,
        .residual = residual,
        .out = residual ? p.temporary(x.rows, x.columns, residual.type) : p.activation(x.rows, x.columns)};
    p.record(combined);
    return combined.out;
}

Tensor norm(Program& p, const Tensor& x, const Affine& w, NormKind kind, float epsilon) {
    Tensor out = p.activation(x.rows, x.columns);
    p.record(Norm{.x = x,
                  .weight = w.weight,
                  .bias = w.bias,
                  .out = out,
                  .statistics = p.temporary(x.rows, 2, DataType::f32),
                  .kind = kind,
                  .epsilon = epsilon});
    return out;
}

Tensor rope(Program& p, const Tensor& x, const Tensor& angles, const HeadNorm& norm) {
    Tensor out = p.activation(x.rows, x.columns);
    p.record(Rope{.x = x, .angles = angles, .norm = norm, .out = out});
    return out;
}

Attention attention(Program& p, Attention op) {
    op.out = p.activation(op.q.rows, op.q.columns);
    op.log_sums = p.temporary(op.q.rows, op.q.columns / op.head_size, DataType::f32);
    p.record(op);
    return op;
}

Tensor dropout(Program& p, const Tensor& x, const Tensor& seed, float rate, const Tensor& residual) {
    Tensor out = p.temporary(x.rows, x.columns, residual.type);
    const auto site = static_cast<std::uint32_t>(p.ops().size());
    p.record(Dropout{.x = x, .seed = seed, .residual = residual, .out = out, .rate = rate, .site = site});
    return out;
}

void head_loss(Program& p, const DeviceInfo& device, const Tensor& hidden, const Tensor& head, const CrossEntropy& loss,
               Gradients* gradients) {
    // Few enough logits to stay in a processor's cache, or in a small part of a GPU's memory, but enough rows to be
    // worth a pass over the head.
    const size_t logits =
        device.kind == DeviceKind::cpu ? 1 << 20 : std::min<size_t>(device.memory_bytes / 256, 1 << 27);
    const size_t bindable_rows =
        std::max<size_t>((device.largest_binding - tensor_alignment) / sizeof(float) / head.rows, 1);
    const size_t most_rows = std::min(std::max({size_t{128}, head.columns, logits / head.rows}), bindable_rows);
    const size_t chunk = divide_up(hidden.rows, divide_up(hidden.rows, most_rows));
    for (size_t first = 0; first < hidden.rows; first += chunk) {
        const size_t rows = std::min(chunk, hidden.rows - first);
        const size_t start = p.ops().size();
        CrossEntropy part = loss;
        part.logits = p.temporary(rows, head.rows, DataType::f32);
        part.targets = loss.targets.slice_rows(first, rows);
        part.losses = loss.losses.slice_rows(first, rows);
        p.record(Matmul{.a = hidden.slice_rows(first, rows), .b = head, .out = part.logits, .transpose_b = true});
        p.record(part);
        if (gradients != nullptr) gradients->walk_back(start, p.ops().size());
    }
}

}  // namespace parrotlet::gpu
