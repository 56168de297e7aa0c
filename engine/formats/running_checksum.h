// The XXH3 checksum of bytes that come in pieces, however they are cut.
#pragma once

#include <fmt/core.h>
#include <xxhash.h>

#include "system/files.h"

namespace parrotlet {

class RunningChecksum {
public:
    RunningChecksum() { XXH3_64bits_reset(state_.get()); }

    void add(system::Bytes piece) { XXH3_64bits_update(state_.get(), piece.data(), piece.size()); }
    [[nodiscard]] std::string digits() const { return fmt::format("{:016x}", XXH3_64bits_digest(state_.get())); }

private:
    std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state_{XXH3_createState(), XXH3_freeState};
};

}  // namespace parrotlet
