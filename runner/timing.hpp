#pragma once
#include "runner/device.hpp"

namespace kgenc {

/// Seconds for one launch: after a warm-up, the median of batches that run back to back and are waited for at the end.
/// Throws UserError if one fails.
double time_launch(const Resident& resident);

/// Bytes read and written a second by the device's own copy between large buffers, timed in the same way.
double copy_bandwidth(const Device& device);

/// Each input that is used once, each output once, and so an `inout` twice. Of a pool, only what its view names.
int64_t least_traffic(const Problem& problem);

} // namespace kgenc
