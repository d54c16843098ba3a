#include "runner/parallel.hpp"

#include <algorithm>
#include <thread>

namespace kgenc {

void in_parallel(int64_t count, ir::Callback<void(int64_t, int64_t)> work) {
    constexpr int64_t least_piece = 1 << 20, most_threads = 16;
    if (count < 2 * least_piece) return work(0, count);
    const int64_t cores = std::max(1U, std::thread::hardware_concurrency());
    const int64_t pieces = std::min({count / least_piece, cores, most_threads});
    std::vector<std::jthread> threads;
    threads.reserve(pieces);
    for (int64_t piece = 0; piece < pieces; piece++)
        threads.emplace_back(work, count * piece / pieces, count * (piece + 1) / pieces);
}

} // namespace kgenc
