#include "gpu/self_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "gpu/cpu/cpu_device.h"
#include "gpu/panels.h"

namespace parrotlet::gpu {
namespace {

/// Records ops on one device. The same calls give the same numbers on any.
class Exam {
public:
    Exam(Device& device, DataType precision) : program(precision), device_(device) {}

    /// Multiples of 1/64 from −1 to 1, which f16 holds exactly.
    Tensor floats(size_t rows, size_t columns, DataType type = DataType::f32) {
        std::vector<float> values(rows * columns);
        for (float& value : values) value = static_cast<float>(generator_() % 129) / 64 - 1;
        Tensor tensor = device_.allocate(rows, columns, type);
        tensor.write_floats(values);
        return tensor;
    }
    Tensor activations(size_t rows, size_t columns) { return floats(rows, columns, stored_as(program.precision())); }
    /// Which rounding to 8 bits leaves as they are, since only some kernels do that.
    Tensor whole_steps(size_t rows, size_t columns) {
        std::vector<float> values(rows * columns);
        for (size_t index = 0; index < values.size(); ++index)
            values[index] = (static_cast<float>(index % group_size == 0 ? 0 : generator_() % 255) - 127) / 128;
        Tensor tensor = device_.allocate(rows, columns, stored_as(program.precision()));
        tensor.write_floats(values);
        return tensor;
    }
    Tensor quantised(size_t rows, size_t columns, DataType type) {
        Tensor tensor = device_.allocate(rows, columns, type);
        tensor.write(random_panels(tensor.rows, tensor.columns, type, generator_()));
        return tensor;
    }
    Tensor like(const Tensor& other) { return floats(other.rows, other.columns, other.type); }

    template <class Value>
    Tensor holding(const std::vector<Value>& values, size_t rows, DataType type) {
        Tensor tensor = device_.allocate(rows, values.size() * sizeof(Value) / size_of(type) / rows, type);
        tensor.write(values);
        return tensor;
    }
    Tensor number(float value) { return holding(std::vector{value}, 1, DataType::f32); }
    Tensor state() {
        return holding(std::vector{StepState{.loss_scale = 2, .updates = 3, .gradient_factor = 0.5F}}, 1,
                       DataType::f32);
    }
    Tensor integers(size_t rows, const std::function<size_t(size_t)>& formula) {
        std::vector<std::int32_t> values(rows);
        for (size_t row = 0; row < rows; ++row) values[row] = static_cast<std::int32_t>(formula(row));
        return holding(values, rows, DataType::i32);
    }

    template <class Kind>
    Kind add(const Kind& op) {
        program.record(op);
        return op;
    }

    Program program;

private:
    Device& device_;
    std::minstd_rand generator_{1};  // NOLINT(bugprone-random-generator-seed): both devices need the same numbers
};

constexpr size_t rows = 200;
constexpr size_t width = 136;

/// A layer's output and its two gradients, each of which loads its factors in another way.
void add_matmuls(Exam& e) {
    const Tensor x = e.activations(rows, 72);
    const Tensor weight = e.activations(width, 72);
    const Tensor d_out = e.activations(rows, width);
    const Tensor d_weight = e.floats(width, 72);
    e.add(Matmul{.a = x, .b = weight, .bias = e.floats(1, width), .out = e.like(d_out), .transpose_b = true});
    e.add(Matmul{.a = d_out, .b = weight, .out = e.like(x)});
    e.add(Matmul{.a = d_out, .b = x, .residual = d_weight, .out = d_weight, .transpose_a = true});
}

void add_products(Exam& e) {
    add_matmuls(e);
    e.add(Matmul{.a = e.activations(80, 40),
                 .b = e.activations(80, 56),
                 .residual = e.floats(80, 56),
                 .out = e.floats(80, 56),
                 .scale = 0.5F,
                 .activation = Activation::gelu,
                 .batch = 2});
    const Tensor sums = e.floats(37, 48);
    e.add(Matmul{
        .a = e.activations(600, 37), .b = e.activations(600, 48), .residual = sums, .out = sums, .transpose_a = true});

    constexpr size_t length = rows / 2;
    const Attention forward =
        e.add(Attention{.q = e.activations(rows, 128),
                        .k = e.activations(rows, 64),
                        .v = e.activations(rows, 64),
                        .starts = e.integers(rows, [](size_t row) { return row % length < 90 ? 0 : 90; }),
                        .sinks = e.floats(1, 2),
                        .out = e.activations(rows, 128),
                        .log_sums = e.floats(rows, 2),
                        .head_size = 64,
                        .length = length,
                        .window = 70});
    e.add(AttentionGradient{.q = forward.q,
                            .k = forward.k,
                            .v = forward.v,
                            .starts = forward.starts,
                            .out = forward.out,
                            .log_sums = forward.log_sums,
                            .d_out = e.like(forward.q),
                            .d_q = e.like(forward.q),
                            .d_k = e.like(forward.k),
                            .d_v = e.like(forward.v),
                            .sinks = forward.sinks,
                            .d_sinks = e.like(forward.sinks),
                            .head_size = forward.head_size,
                            .length = length,
                            .window = forward.window});
}

void add_quantised_layer(Exam& e, size_t tokens, DataType type) {
    e.add(Matmul{.a = e.whole_steps(tokens, 256),
                 .b = e.quantised(width, 256, type),
                 .bias = e.floats(1, width),
                 .out = e.activations(tokens, width),
                 .transpose_b = true});
}

void add_decoding(Exam& e) {
    add_quantised_layer(e, rows, DataType::q4_k);
    add_quantised_layer(e, 1, DataType::q6_k);
    e.add(Matmul{
        .a = e.activations(1, 72), .b = e.activations(width, 72), .out = e.floats(1, width), .transpose_b = true});
    e.add(Attention{.q = e.activations(1, 128),
                    .k = e.activations(400, 64),
                    .v = e.activations(400, 64),
                    .past = e.integers(1, [](size_t) { return 300; }),
                    .out = e.activations(1, 128),
                    .log_sums = e.floats(1, 2),
                    .head_size = 64,
                    .length = 1});
}

void add_row_ops(Exam& e) {
    const Tensor x = e.activations(rows, width);
    const Tensor y = e.like(x);
    const Tensor indices = e.integers(rows, [](size_t row) { return row * row % 50; });
    const Tensor stream = e.floats(rows, width);
    e.add(Copy{.x = stream, .out = e.like(x)});
    e.add(Embed{.indices = indices, .table = x, .out = e.like(stream)});
    e.add(EmbedGradient{.indices = indices, .d_out = stream, .d_table = e.floats(50, width)});
    e.add(GeluGradient{.x = x, .d_out = y, .d_x = e.like(x)});
    e.add(BiasGradient{.d_out = x, .d_bias = e.floats(1, width)});
    e.add(SwiGlu{.gate = x, .up = y, .out = e.like(x)});
    e.add(SwiGluGradient{.gate = x, .up = y, .d_out = e.like(x), .d_gate = e.like(x), .d_up = e.like(x)});
    e.add(Dropout{.x = x,
                  .seed = e.integers(1, [](size_t) { return 5; }),
                  .residual = stream,
                  .out = e.like(stream),
                  .rate = 0.25F});
    e.add(CrossEntropy{.targets = indices,
                       .weight = e.number(0.5F),
                       .state = e.state(),
                       .logits = stream,
                       .losses = e.floats(rows, 1),
                       .d_logits = e.like(x),
                       .smoothing = 0.1F});

    const Norm norm = e.add(Norm{.x = stream,
                                 .weight = e.floats(1, width),
                                 .bias = e.floats(1, width),
                                 .out = e.like(x),
                                 .statistics = e.floats(rows, 2),
                                 .kind = NormKind::layer,
                                 .epsilon = 1e-5F});
    e.add(NormGradient{.x = stream,
                       .weight = norm.weight,
                       .statistics = norm.statistics,
                       .d_out = y,
                       .residual = e.like(stream),
                       .d_x = e.like(stream),
                       .d_weight = e.floats(1, width),
                       .d_bias = e.floats(1, width),
                       .kind = norm.kind});

    const Rope rope = e.add(
        Rope{.x = e.activations(rows, 96),
             .angles = e.floats(50, 32),
             .norm = {.query_gain = e.floats(1, 32), .key_gain = e.floats(1, 32), .query_heads = 2, .epsilon = 1e-5F},
             .out = e.activations(rows, 96)});
    e.add(RopeGradient{.x = rope.x,
                       .angles = rope.angles,
                       .norm = rope.norm,
                       .d_out = e.like(rope.x),
                       .d_x = e.like(rope.x),
                       .d_query_gain = e.floats(1, 32),
                       .d_key_gain = e.floats(1, 32)});
}

/// A layer of experts and its gradient. One of them gets no token.
void add_experts(Exam& e) {
    constexpr size_t count = 5, active = 2;
    const Tensor logits = e.floats(rows, count);
    std::vector<float> values = logits.read();
    for (size_t row = 0; row < rows; ++row) values[row * count + 1] = -2;
    logits.write(values);
    const auto zeros = [&](size_t length) { return e.integers(length, [](size_t) { return 0; }); };
    const Route route = e.add(Route{
        .logits = logits,
        .out = e.floats(rows, active),
        .routing = {.choices = zeros(rows * active), .places = zeros(rows * active), .bounds = zeros(count + 1)}});
    const auto& [choices, places, bounds] = route.routing;
    const Tensor x = e.activations(rows * active, 72);
    const Tensor y = e.activations(x.rows, width);
    const Tensor weight = e.activations(count * width, 72);
    const Tensor d_weight = e.floats(weight.rows, weight.columns);
    const Tensor bias = e.floats(count, width);
    e.add(Matmul{
        .a = x, .b = weight, .bias = bias, .out = e.like(y), .transpose_b = true, .batch = count, .bounds = bounds});
    e.add(Matmul{
        .a = y, .b = x, .residual = d_weight, .out = d_weight, .transpose_a = true, .batch = count, .bounds = bounds});
    e.add(ClampedSwiGlu{
        .gate = y, .up = e.like(y), .gate_bias = bias, .up_bias = bias, .bounds = bounds, .out = e.like(y)});
    e.add(ClampedSwiGluGradient{.gate = y,
                                .up = e.like(y),
                                .gate_bias = bias,
                                .up_bias = bias,
                                .bounds = bounds,
                                .d_out = e.like(y),
                                .d_gate = e.like(y),
                                .d_up = e.like(y),
                                .d_gate_bias = e.like(bias),
                                .d_up_bias = e.like(bias)});
    const Tensor stream = e.floats(rows, width);
    e.add(Combine{.rows = y, .places = places, .shares = route.out, .residual = stream, .out = e.like(stream)});
    const Spread spread = e.add(Spread{
        .x = stream, .places = places, .shares = route.out, .rows = y, .out = e.like(y), .dots = e.like(route.out)});
    e.add(RouteGradient{.logits = logits,
                        .choices = choices,
                        .out = route.out,
                        .d_out = spread.dots,
                        .d_logits = e.like(logits),
                        .balance = {.targets = zeros(rows),
                                    .weight = e.number(0.5F),
                                    .state = e.state(),
                                    .loads = e.floats(1, count),
                                    .length = rows / 2,
                                    .strength = 1}});
}

void add_optimiser(Exam& e) {
    constexpr size_t size = SumSquares::block + 1000;
    const auto flat = [&](size_t count) { return e.floats(count, size); };
    const Tensor state = e.state();
    const Tensor rate = e.number(0.25F);
    e.add(MergeRows{flat(3)});
    const SumSquares squares = e.add(SumSquares{.x = flat(2), .sums = e.floats(2, 2)});
    e.add(JudgeStep{.sums = squares.sums.slice_rows(0, 1), .state = e.state()});
    e.add(Rescale{.sums = squares.sums, .x = squares.x, .out = e.activations(2, size), .size = 64});
    e.add(Momentum{.state = state, .gradients = flat(2), .moments = flat(2), .out = flat(2), .beta = 0.75F});
    e.add(Descend{.state = state,
                  .learning_rate = rate,
                  .direction = e.activations(2, size),
                  .weights = flat(2),
                  .weight_decay = 0.5F});
    e.add(AdamW{.state = state,
                .learning_rate = rate,
                .weights = flat(1),
                .gradients = flat(1),
                .first_moments = flat(1),
                .second_moments = e.holding(std::vector(size, 0.5F), 1, DataType::f32),
                .beta1 = 0.9F,
                .beta2 = 0.95F,
                .epsilon = 1e-8F,
                .weight_decay = 0.5F});
}

/// Empty if each value is within `tolerance` times the largest expected one. NaN never is.
std::string difference(const std::vector<float>& actual, const std::vector<float>& expected, float tolerance) {
    const float largest = std::abs(std::ranges::max(expected, {}, [](float value) { return std::abs(value); }));
    for (size_t index = 0; index < actual.size(); ++index) {
        if (std::abs(actual[index] - expected[index]) <= tolerance * largest) continue;
        return fmt::format("{:.4g} where the CPU has {:.4g}", actual[index], expected[index]);
    }
    return {};
}

SelfTest compare(Device& device, DataType precision, void (*record)(Exam&)) {
    const auto cpu = open_cpu(1);
    Exam tested(device, precision);
    Exam reference(*cpu, DataType::f32);
    record(tested);
    record(reference);
    device.compile(tested.program)->run();
    cpu->compile(reference.program)->run();

    SelfTest result;
    for (Op& op : tested.program.ops()) {
        const Operands actual = operands_of(op);
        const Operands expected = operands_of(reference.program.ops()[result.checks++]);
        for (size_t index = 0; index < actual.size(); ++index) {
            if (!*actual[index] || actual[index]->type == DataType::i32 || is_quantised(actual[index]->type)) continue;
            const std::string wrong = difference(actual[index]->read_floats(), expected[index]->read_floats(),
                                                 precision == DataType::f32 ? 2e-4F : 2e-2F);
            if (wrong.empty()) continue;
            result.fault = fmt::format("{} gives {}", name_of(op), wrong);
            return result;
        }
    }
    return result;
}

}  // namespace

SelfTest test_every_op(Device& device, DataType precision) {
    return compare(device, precision, [](Exam& exam) {
        add_products(exam);
        add_decoding(exam);
        add_row_ops(exam);
        add_experts(exam);
        add_optimiser(exam);
    });
}

SelfTest test_quantised(Device& device, DataType precision) {
    return compare(device, precision, [](Exam& exam) {
        for (const DataType type : {DataType::q4_k, DataType::q6_k, DataType::q8_0})
            add_quantised_layer(exam, rows, type);
    });
}

SelfTest test_matmul(Device& device, DataType precision) {
    return compare(device, precision, add_matmuls);
}

}  // namespace parrotlet::gpu
