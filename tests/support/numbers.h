// Comparing numbers in tests.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace parrotlet::test {

/// Whether each value is within `tolerance` times the largest expected one. NaN and infinity are never close.
template <class Actual, class Expected>
testing::AssertionResult all_close(const Actual& actual, const Expected& expected, double tolerance) {
    if (actual.empty() || actual.size() != expected.size()) {
        return testing::AssertionFailure() << "got " << actual.size() << " values for " << expected.size();
    }
    double largest = 0;
    for (const double value : expected) largest = std::max(largest, std::abs(value));
    for (size_t index = 0; index < actual.size(); ++index) {
        const double error = std::abs(static_cast<double>(actual[index]) - static_cast<double>(expected[index]));
        if (!std::isfinite(error) || error > tolerance * largest) {
            return testing::AssertionFailure()
                   << "at " << index << " of " << actual.size() << ": got " << actual[index] << ", expected "
                   << expected[index] << " (the largest is " << largest << ")";
        }
    }
    return testing::AssertionSuccess();
}

}  // namespace parrotlet::test
