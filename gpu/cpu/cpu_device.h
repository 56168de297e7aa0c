// The native CPU device.
#pragma once

#include <memory>

#include "gpu/device.h"

namespace parrotlet::gpu {

DeviceInfo describe_cpu();

/// Zero threads means one for each processor that this process may use.
std::unique_ptr<Device> open_cpu(size_t threads = 0);

}  // namespace parrotlet::gpu
