#include "engine/sample/inspector.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/error.h"
#include "engine/sample/sampling.h"
#include "engine/text/utf8.h"
#include "gpu/cpu/kernels.h"

namespace parrotlet {
namespace {

using gpu::Tensor;

/// Moves the temporaries of these views into buffers of their own, so that they outlive the program's run.
void keep(gpu::Device& device, gpu::Program& program, gpu::Operands views) {
    std::map<size_t, std::shared_ptr<gpu::Buffer>> buffers;
    for (const Tensor* view : views) {
        if (view->temporary == 0 || buffers.contains(view->temporary)) continue;
        const Tensor& whole = program.whole(*view);
        buffers[view->temporary] = device.allocate(whole.rows, whole.columns, whole.type).buffer;
    }
    for (gpu::Op& op : program.ops()) std::ranges::copy(gpu::operands_of(op), std::back_inserter(views));
    for (Tensor* view : views) {  // NOLINT(misc-const-correctness): it is written
        if (buffers.contains(view->temporary)) view->buffer = buffers[std::exchange(view->temporary, 0)];
    }
}

/// With the gaps between its rows.
std::vector<float> read_view(Tensor view) {
    view.columns = view.stride = view.extent() / gpu::size_of(view.type);
    view.rows = 1;
    return view.read_floats();
}

/// The kernels never store the weights, but each follows from its score and the denominator that they left.
std::vector<std::vector<float>> weights_of(const gpu::Attention& op) {
    const std::vector<float> q = read_view(op.q), k = read_view(op.k), log_sums = op.log_sums.read();
    const size_t size = op.head_size, heads = op.log_sums.columns, group = op.q.columns / op.k.columns;
    const float scale = 1 / std::sqrt(static_cast<float>(size));
    std::vector weights(heads, std::vector<float>(op.length * op.length));
    for (size_t head = 0; head < heads; ++head) {
        for (size_t query = 0; query < op.length; ++query) {
            const float* own = &q[query * op.q.stride + head * size];
            for (size_t key = op.window != 0 && query >= op.window ? query + 1 - op.window : 0; key <= query; ++key) {
                const float score =
                    std::transform_reduce(own, own + size, &k[key * op.k.stride + head / group * size], 0.0F);
                weights[head][query * op.length + key] = std::exp(score * scale - log_sums[query * heads + head]);
            }
        }
    }
    return weights;
}

}  // namespace

std::string legible(const Tokenizer& tokenizer, Token token) {
    const std::string& text = tokenizer.vocabulary().entries.at(static_cast<size_t>(token)).text;
    if (text == repair_utf8(text)) return text;
    std::string escaped;
    for (const unsigned char byte : text)
        escaped += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02X}", byte);
    return escaped;
}

Inspector::Inspector(const Model& model, const Tokenizer& tokenizer, Tokens tokens)
    : model_(model), tokenizer_(tokenizer) {
    const size_t count = std::min({tokens.size(), model.config().context, Inspection::most_tokens});
    result_.is_cut = count < tokens.size();
    tokens.resize(count);
    result_.ids = std::move(tokens);
    for (const Token token : result_.ids) result_.texts.push_back(legible(tokenizer, token));

    gpu::Device& device = model.device();
    Pass pass(model, 1, count);
    pass.tokens.write(result_.ids);
    pass.trace = &traces_;
    gpu::Program p(model.precision());
    transformer(p, model, pass);
    gpu::Operands wanted;
    for (auto& [attention, route, out] : traces_)
        wanted.insert(wanted.end(),
                      {&attention.q, &attention.k, &attention.log_sums, &route.routing.choices, &route.out, &out});
    keep(device, p, wanted);
    program_ = device.compile(std::move(p));
    logits_ = device.allocate(count, model.config().vocabulary);
}

bool Inspector::advance(gpu::Clock::time_point deadline) {
    while (program_->run_until(deadline)) {
        if (programs_run_ > 0) result_.layers.push_back(read_layer(traces_[programs_run_ - 1]));
        if (programs_run_ == traces_.size()) return true;
        gpu::Program p(model_.precision());
        predict(p, model_, traces_[programs_run_++].out, logits_);
        program_ = model_.device().compile(std::move(p));
        if (gpu::Clock::now() >= deadline) break;
    }
    return false;
}

Inspection::Layer Inspector::read_layer(const LayerTrace& trace) const {
    Inspection::Layer layer{.attention = weights_of(trace.attention), .guesses = read_guesses()};
    if (trace.route.out) {
        layer.experts = trace.route.routing.choices.read<std::int32_t>();
        layer.shares = trace.route.out.read();
    }
    return layer;
}

std::vector<Inspection::Guess> Inspector::read_guesses() const {
    const size_t size = logits_.columns;
    std::vector<float> logits = logits_.read();
    constexpr size_t overread = 64;  // The kernel finishes its last vector.
    logits.resize(logits.size() + overread);
    std::vector<float> chances(size + overread);
    std::vector<Inspection::Guess> guesses;
    for (size_t row = 0; row < logits_.rows; ++row) {
        gpu::cpu::softmax(std::span(logits).subspan(row * size, size), chances.data());
        const auto best = std::ranges::max_element(chances);
        if (!std::isfinite(*best)) refuse_predictions();
        const auto token = static_cast<Token>(best - chances.begin());
        guesses.push_back(
            {.token = token,
             .text = legible(tokenizer_, token),
             .chance = *best,
             .chance_of_next = row + 1 < logits_.rows ? chances[static_cast<size_t>(result_.ids[row + 1])] : 0});
    }
    return guesses;
}

}  // namespace parrotlet
