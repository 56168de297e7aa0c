#include "engine/sample/decoder.h"

#include <algorithm>

#include "engine/model/rope.h"

namespace parrotlet {

using enum gpu::DataType;

Decoder::Decoder(const Model& model, size_t longest_text)
    : model_(model),
      capacity_(std::min(model.config().context, longest_text)),
      kept_first_(model.config().has_rope() ? std::min<size_t>(4, capacity_ / 2) : 0) {
    gpu::Device& device = model.device();
    const ModelConfig& config = model.config();
    for (size_t layer = 0; layer < config.layers; ++layer) {
        cache_.layers.push_back(
            {.keys = device.allocate(capacity_, config.kv_width(), stored_as(model.precision())),
             .values = device.allocate(capacity_, config.kv_width(), stored_as(model.precision()))});
    }
    cache_.slot = device.allocate(1, 1, i32);
    cache_.past = device.allocate(1, 1, i32);
    logits_ = device.allocate(1, config.vocabulary, f32);
    if (kept_first_ == 0) return;

    // Each turn starts from the original keys, so that rounding does not pile up.
    shift_ = device.allocate(1, config.head_size, f32);
    gpu::Program save;
    gpu::Program turn;
    for (const KvCache::Layer& layer : cache_.layers) {
        const gpu::Tensor first_keys = layer.keys.slice_rows(0, kept_first_);
        const gpu::Tensor originals = device.allocate(kept_first_, config.kv_width(), stored_as(model.precision()));
        save.record(gpu::Copy{.x = first_keys, .out = originals});
        turn.record(gpu::Rope{.x = originals, .angles = shift_, .out = first_keys});
    }
    save_first_keys_ = device.compile(std::move(save));
    turn_first_keys_ = device.compile(std::move(turn));
}

void Decoder::start(TokenSpan prompt) {
    gpu::expect(!prompt.empty(), "a prompt has a token");
    waiting_.assign(prompt.begin(), prompt.end());
    if (prompt.size() > capacity_) {
        const auto first_dropped = waiting_.begin() + static_cast<std::ptrdiff_t>(kept_first_);
        waiting_.erase(first_dropped, first_dropped + static_cast<std::ptrdiff_t>(prompt.size() - capacity_));
    }
    window_.clear();
    position_ = 0;
}

bool Decoder::advance() {
    if (waiting_.empty()) return true;
    if (position_ == capacity_ && !model_.config().has_rope()) reread_latest_half();

    // A few sizes of program cover every length exactly, so nothing is padded.
    size_t count = 64;
    while (count > 1 && (count > waiting_.size() || position_ + count > capacity_)) count /= 8;
    const Tokens tokens(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(count));
    waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(count));

    size_t slot = position_;
    if (position_ < capacity_) {
        window_.insert(window_.end(), tokens.begin(), tokens.end());
    } else {
        roll();
        slot = kept_first_ + (position_ - kept_first_) % (capacity_ - kept_first_);
    }
    cache_.slot.write(std::vector{static_cast<std::int32_t>(slot)});
    cache_.past.write(std::vector{static_cast<std::int32_t>(std::min(position_, capacity_ - 1))});

    const Reader& reader = reader_for(count);
    reader.pass.tokens.write(tokens);
    reader.pass.set_first_position(model_.config(), position_);
    reader.program->run();
    position_ += count;
    return waiting_.empty();
}

const Decoder::Reader& Decoder::reader_for(size_t count) {
    if (const auto known = readers_.find(count); known != readers_.end()) return known->second;
    Pass pass(model_, 1, count);
    pass.cache = &cache_;
    gpu::Program p(model_.precision());
    const gpu::Tensor last = transformer(p, model_, pass).slice_rows(count - 1, 1);
    p.record(gpu::Matmul{.a = last, .b = model_.weights().head, .out = logits_, .transpose_b = true});
    return readers_.emplace(count, Reader{.pass = pass, .program = model_.device().compile(std::move(p))})
        .first->second;
}

void Decoder::roll() {
    if (kept_first_ == 0) return;
    if (position_ == capacity_) save_first_keys_->run();
    shift_.write(rope_angles(model_.config(), position_ + 1 - capacity_, 1, 1));
    turn_first_keys_->run();
}

void Decoder::reread_latest_half() {
    waiting_.insert(waiting_.begin(), window_.end() - static_cast<std::ptrdiff_t>(capacity_ / 2), window_.end());
    window_.clear();
    position_ = 0;
}

}  // namespace parrotlet
