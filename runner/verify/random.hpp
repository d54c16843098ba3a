#pragma once
#include <cstdint>
#include <iterator>

namespace kgenc {

/// SplitMix64. Unlike the distributions of <random>, it gives the same numbers with every library.
class Random {
public:
    /// Each `stream` of one seed is a sequence of its own.
    explicit Random(uint64_t seed, uint64_t stream = 0) : state(mix(mix(seed) + stream)) {}

    uint64_t bits() { return mix(state += 0x9e3779b97f4a7c15); }
    /// 0 if `limit` is not positive.
    int64_t below(int64_t limit) { return limit <= 0 ? 0 : static_cast<int64_t>(bits() % limit); }
    /// In [0, 1).
    double unit() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
    auto one_of(const auto& items) { return std::data(items)[below(std::ssize(items))]; }

private:
    static uint64_t mix(uint64_t x) {
        x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
        x = (x ^ x >> 27) * 0x94d049bb133111eb;
        return x ^ x >> 31;
    }

    uint64_t state;
};

} // namespace kgenc
