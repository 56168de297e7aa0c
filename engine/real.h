// Counts as real numbers, for formulas that would otherwise be mostly casts.
#pragma once

#include <cstddef>

namespace parrotlet {

constexpr double real(size_t count) {
    return static_cast<double>(count);
}

}  // namespace parrotlet
