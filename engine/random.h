// Counter-based random numbers: a stream is named, not stored, so a resumed run draws what an unbroken one would.
#pragma once

#include <Random123/philox.h>

#include <cstdint>

namespace parrotlet {

/// Keeps apart the streams that share a seed. Stored runs depend on these values.
enum class Purpose : std::uint8_t {
    weights = 0,
    data_order = 1,
    dropout = 2,
    sampling = 3,
    stories = 4,
    bpe_dropout = 5,
    gaps = 6,
    conversations = 7
};

class Random {
public:
    Random(std::uint64_t seed, Purpose purpose, std::uint64_t stream = 0)
        : key_{{low(seed), high(seed)}},
          counter_{{0, static_cast<std::uint32_t>(purpose), low(stream), high(stream)}} {}

    std::uint32_t next() {
        if (used_ == block_.size()) {
            block_ = r123::Philox4x32()(counter_, key_);
            ++counter_[0];
            used_ = 0;
        }
        return block_[used_++];
    }

    /// From zero up to one.
    double uniform() { return next() * 0x1p-32; }
    size_t below(size_t bound) { return static_cast<size_t>(uniform() * static_cast<double>(bound)); }

private:
    static std::uint32_t low(std::uint64_t value) { return static_cast<std::uint32_t>(value); }
    static std::uint32_t high(std::uint64_t value) { return low(value >> 32U); }

    r123::Philox4x32::key_type key_;
    r123::Philox4x32::ctr_type counter_;
    r123::Philox4x32::ctr_type block_{};
    size_t used_ = 4;
};

}  // namespace parrotlet
