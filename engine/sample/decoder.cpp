#include "engine/sample/decoder.h"

#include <algorithm>

#include "engine/model/rope.h"

namespace parrotlet {
namespace {

using enum gpu::DataType;

/// Learned positions end with the context, and a window needs its keys in order.
bool can_roll(const ModelConfig& config) {
    return config.has_rope() && config.window == 0;
}

}  // namespace

Decoder::Decoder(const Model& model)
    : model_(model),
      context_(model.config().context),
      kept_first_(can_roll(model.config()) ? std::min<size_t>(4, context_ / 2) : 0),
      largest_batch_(model.device().info().is_real_gpu() ? 512 : 128),
      cache_{.layers = std::vector<KvCache::Layer>(model.config().layers),
             .slot = model.device().allocate(1, 1, i32),
             .past = model.device().allocate(2, 1, i32)},
      logits_(model.device().allocate(1, model.config().vocabulary, f32)) {}

size_t Decoder::start(TokenSpan prompt) {
    gpu::expect(!prompt.empty(), "a prompt has a token");
    waiting_.assign(prompt.begin(), prompt.end());
    if (prompt.size() > context_) {
        const auto first_dropped = waiting_.begin() + static_cast<std::ptrdiff_t>(kept_first_);
        waiting_.erase(first_dropped, first_dropped + static_cast<std::ptrdiff_t>(prompt.size() - context_));
    }
    window_.resize(model_.is_frozen() && position_ <= context_ ? position_ - unfinished_ : 0);
    readers_.erase(std::exchange(unfinished_, 0));  // Its program would go on from the middle.

    // The last token is always read, for its logits.
    const auto [differing, fresh] = std::mismatch(window_.begin(), window_.end(), waiting_.begin(), waiting_.end() - 1);
    window_.erase(differing, window_.end());
    waiting_.erase(waiting_.begin(), fresh);
    position_ = window_.size();
    return waiting_.size();
}

bool Decoder::advance(gpu::Clock::time_point deadline) {
    while (unfinished_ != 0 || !waiting_.empty()) {
        if (unfinished_ == 0) begin_batch();
        if (!reader_for(unfinished_).program->run_until(deadline)) return false;
        unfinished_ = 0;
    }
    return true;
}

void Decoder::begin_batch() {
    if (position_ == context_ && !can_roll(model_.config())) reread_latest_half();
    make_room(std::min(position_ + waiting_.size(), context_));
    const bool rolls = position_ >= context_;
    const size_t count = rolls ? 1 : std::min({waiting_.size(), largest_batch_, context_ - position_});
    const Pass& pass = reader_for(count).pass;
    const Tokens tokens(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(count));
    waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<std::ptrdiff_t>(count));

    if (rolls) {
        roll();
    } else {
        window_.insert(window_.end(), tokens.begin(), tokens.end());
    }
    const size_t slot = rolls ? kept_first_ + (position_ - kept_first_) % (context_ - kept_first_) : position_;
    const size_t past = std::min(position_, context_ - 1);
    cache_.slot.write(std::vector{static_cast<std::int32_t>(slot)});
    cache_.past.write(std::vector{static_cast<std::int32_t>(past), static_cast<std::int32_t>(past + count - 1)});
    pass.tokens.write(tokens);
    pass.set_first_position(model_.config(), position_);
    position_ += unfinished_ = count;
}

void Decoder::make_room(size_t tokens) {
    if (tokens <= capacity_) return;
    // A quarter more, so that all the copying adds up to a few times the cache, and at least room for a reply.
    const size_t capacity = std::min(gpu::round_up(tokens + std::max<size_t>(tokens / 4, 128), 128), context_);
    gpu::Device& device = model_.device();
    readers_.clear();
    // One at a time, so that the cache never exists twice.
    for (KvCache::Layer& layer : cache_.layers) {
        gpu::Program copy;
        KvCache::Layer larger = layer;
        for (gpu::Tensor* tensor : {&larger.keys, &larger.values}) {
            const gpu::Tensor old =
                std::exchange(*tensor, device.allocate(capacity, model_.config().kv_width(), model_.cache_type()));
            if (position_ != 0)
                copy.record(gpu::Copy{.x = old.slice_rows(0, position_), .out = tensor->slice_rows(0, position_)});
        }
        if (position_ != 0) device.compile(std::move(copy))->run();
        layer = larger;
    }
    capacity_ = capacity;
}

/// Each size has a program of its own, so nothing is padded. Those for a token and for a whole batch are kept.
const Decoder::Reader& Decoder::reader_for(size_t count) {
    if (const auto known = readers_.find(count); known != readers_.end()) return known->second;
    if (count != 1)
        std::erase_if(readers_,
                      [this](const auto& entry) { return entry.first != 1 && entry.first != largest_batch_; });
    Pass pass(model_, 1, count);
    pass.cache = &cache_;
    gpu::Program p(model_.precision());
    const gpu::Tensor last = transformer(p, model_, pass);
    p.record(gpu::Matmul{.a = last, .b = model_.weights().head, .out = logits_, .transpose_b = true});
    return readers_.emplace(count, Reader{.pass = pass, .program = model_.device().compile(std::move(p))})
        .first->second;
}

void Decoder::roll() {
    if (kept_first_ == 0) return;
    if (position_ == context_) {
        // Each turn starts from the original keys, so that rounding does not pile up.
        gpu::Device& device = model_.device();
        const gpu::Tensor originals = device.allocate(cache_.layers.size() * kept_first_, model_.config().kv_width());
        shift_ = device.allocate(1, model_.config().head_size);
        gpu::Program save;
        gpu::Program turn;
        for (size_t layer = 0; layer < cache_.layers.size(); ++layer) {
            const gpu::Tensor keys = cache_.layers[layer].keys.slice_rows(0, kept_first_);
            const gpu::Tensor original = originals.slice_rows(layer * kept_first_, kept_first_);
            save.record(gpu::Copy{.x = keys, .out = original});
            turn.record(gpu::Copy{.x = rope(turn, original, shift_, {}), .out = keys});
        }
        device.compile(std::move(save))->run();
        turn_first_keys_ = device.compile(std::move(turn));
    }
    shift_.write(rope_angles(model_.config(), position_ + 1 - context_, 1, 1));
    turn_first_keys_->run();
}

void Decoder::reread_latest_half() {
    waiting_.insert(waiting_.begin(), window_.end() - static_cast<std::ptrdiff_t>(context_ / 2), window_.end());
    window_.clear();
    position_ = 0;
}

}  // namespace parrotlet
