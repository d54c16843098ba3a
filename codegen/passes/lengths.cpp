#include "codegen/passes/lengths.hpp"

#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/address.hpp"

namespace kgenc::ir {

Expr length_of(const Axis& axis) {
    const Expr first = cast(Type::I64, axis.begin), last = cast(Type::I64, axis.end);
    Ranges ranges;
    const Range begin = ranges.of(first), end = ranges.of(last);
    if (end.high - begin.low > largest_size || begin.high - end.low > largest_size * 2)
        return intrinsic("length", Type::I64, {first, last});
    return end.low >= begin.high ? last - first : maximum(last - first, 0);
}

Expr points_of(std::span<const Axis> axes) {
    Expr points = index(1);
    for (const Axis& axis : axes) points = size_product(points, length_of(axis));
    return points;
}

} // namespace kgenc::ir
