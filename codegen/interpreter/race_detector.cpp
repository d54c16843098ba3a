#include "codegen/interpreter/race_detector.hpp"

namespace kgenc::interpreter {

bool RaceDetector::by_another_point(const Touch& touch) const {
    for (const Level& level : levels)
        if (touch.time >= level.foreach_start && touch.time < level.point_start) return true;
    return false;
}

const Site* RaceDetector::touch(const std::byte* address, int bytes, const Site& site, bool writes) {
    History& history = histories.at(address, bytes);
    if (by_another_point(history.write)) return history.write.site;
    // One read is enough to keep: another point's conflicts with every later write that this point's would.
    if (by_another_point(history.read)) return writes ? history.read.site : nullptr;
    (writes ? history.write : history.read) = {now, &site};
    return nullptr;
}

} // namespace kgenc::interpreter
