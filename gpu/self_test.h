// Runs ops on a device and on the CPU device, with the same random inputs, and compares the results.
// Some drivers advertise a feature and then compute wrongly with it.
#pragma once

#include "gpu/device.h"

namespace parrotlet::gpu {

struct SelfTest {
    size_t checks = 0;  ///< Ops that were compared.
    std::string fault;  ///< What the first wrong one gave. Empty if all agree.
};

SelfTest test_every_op(Device& device, DataType precision);

/// A matmul in each of the forms that training uses, with ragged edges for any tile.
SelfTest test_matmul(Device& device, DataType precision);

/// Only the layers with quantised weights, for a prompt.
SelfTest test_quantised(Device& device, DataType precision);

}  // namespace parrotlet::gpu
