#include "runner/timing.hpp"

#include "runner/parallel.hpp"
#include "runner/verify/random.hpp"

#include <algorithm>
#include <chrono>

namespace kgenc {
namespace {

/// Runs something so many times and waits for it.
using Batch = ir::Callback<void(int64_t count)>;

double seconds_each(Batch batch, int64_t count) {
    const auto start = std::chrono::steady_clock::now();
    batch(count);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / static_cast<double>(count);
}

/// The seconds for one call.
double median_time(Batch batch) {
    // A batch is long beside the wait at its end. Finding its length is the warm-up.
    constexpr double batch_seconds = 0.02;
    constexpr int64_t longest_batch = 4096;
    batch(1);
    int64_t count = 1;
    while (count < longest_batch && seconds_each(batch, count) * static_cast<double>(count) < batch_seconds) count *= 2;
    std::vector<double> times(7);
    for (double& time : times) time = seconds_each(batch, count);
    std::ranges::sort(times);
    return times[times.size() / 2];
}

Array random_bytes(int64_t bytes) {
    Array words = Array::zeros(ir::Type::U64, {bytes / 8});
    in_parallel(words.size(), [&](int64_t begin, int64_t end) {
        auto* data = reinterpret_cast<uint64_t*>(words.memory.get());
        Random random(begin);
        std::generate(data + begin, data + end, [&] { return random.bits(); });
    });
    return words;
}

double copy_bandwidth(const Device& device, int64_t bytes) {
    const Device::Memory first = device.allocate(bytes), second = device.allocate(bytes);
    // Zeros could move faster than a kernel's data: as one shared page, compressed, or for less power.
    device.upload(first, random_bytes(bytes));
    return 2 * static_cast<double>(bytes) /
           median_time([&](int64_t count) { device.copy(second, first, bytes, count); });
}

} // namespace

double time_launch(const Resident& resident) {
    return median_time([&](int64_t count) {
        const LaunchResult result = resident.launch(count);
        if (result.outcome != KGENC_DONE) throw UserError("a repeated launch failed: " + result.message);
    });
}

double copy_bandwidth(const Device& device) {
    constexpr int64_t mebibyte = 1 << 20;
    for (int64_t bytes = (device.is_gpu() ? 1024 : 256) * mebibyte;; bytes /= 4) {
        try {
            return copy_bandwidth(device, bytes);
        } catch (const UserError&) {
            if (bytes <= mebibyte) throw;
        }
    }
}

int64_t least_traffic(const Problem& problem) {
    int64_t bytes = 0;
    for (const Buffer& buffer : problem.buffers) {
        if (!buffer.used) continue;
        const ir::Var& argument = buffer.argument;
        const int64_t elements = buffer.is_pool()
                                     ? element_count(problem.find(argument->offsets)->shape) * argument->elements()
                                     : element_count(buffer.shape);
        const int passes = buffer.written && argument->direction == ir::Direction::InOut ? 2 : 1;
        bytes += passes * elements * ir::bytes_of(buffer.buffer->type);
    }
    return bytes;
}

} // namespace kgenc
