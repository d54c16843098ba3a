#pragma once
#include "codegen/interpreter/address_map.hpp"
#include "codegen/interpreter/program.hpp"

namespace kgenc::interpreter {

/// Finds two points of one foreach, however nested, of which one writes an element that the other touches.
class RaceDetector {
public:
    /// The first range's bounds are read before any point starts, so they belong to the enclosing one.
    void enter_foreach() { levels.push_back({now + 1, now + 1}); }
    void start_point() { levels.back().point_start = ++now; }
    void leave_foreach() { levels.pop_back(); }

    /// Records an access, and gives one by another point that conflicts with it, or null.
    const Site* touch(const std::byte* address, int bytes, const Site& site, bool writes);

private:
    struct Level {
        uint64_t foreach_start, point_start;
    };
    struct Touch {
        uint64_t time = 0;
        const Site* site = nullptr;
    };
    struct History {
        Touch read, write;
    };

    uint64_t now = 0;
    std::vector<Level> levels;
    AddressMap<History> histories;

    bool by_another_point(const Touch& touch) const;
};

} // namespace kgenc::interpreter
