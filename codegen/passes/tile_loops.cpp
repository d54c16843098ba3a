#include "codegen/passes/tile_loops.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/tile.hpp"

namespace kgenc::ir {
namespace {

/// The first element that the loop touches of a row along which it runs, a written one if it can; else null.
Expr first_of_row(const For& loop) {
    Expr found;
    const Footprints footprints({&loop.axis, 1}, loop.body);
    for (const Footprint& footprint : footprints.all()) {
        if (footprint.plain_rows_along() != loop.axis.index || (found && !footprint.written)) continue;
        found = substitute(footprint.first_element(), {{loop.axis.index, loop.axis.begin}});
    }
    return found;
}

} // namespace

bool can_tile_loop(const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (!loop || loop->step || loop->unroll || loop->axis.index->type != Type::I64 || jumps_out(loop->body))
        return false;
    Ranges ranges;
    // Unchecked views may name one element in two ways.
    return ranges.of(loop->axis.begin).within(far_from_overflow) &&
           ranges.of(loop->axis.end).within(far_from_overflow) &&
           !contains_expr(loop->body, [](const Expr& expr) { return expr->access.unchecked; }) &&
           !has_ranges(loop->body) && !contains_open_loop(loop->body);
}

Block tile_loop(const For& loop, int64_t turns, const VarSet& contested) {
    Block out;
    const std::string& name = loop.axis.index->name;
    const auto fixed = [&](const std::string& what, const Expr& bound) {
        return constant_value(bound) ? bound : declare(out, name + what, bound);
    };
    const Axis axis{loop.axis.index, fixed("_begin", loop.axis.begin), fixed("_end", loop.axis.end)};
    Axis tiles{local(name + "_first", Type::I64), axis.begin, axis.end};
    const Expr row = first_of_row({axis, loop.body});
    if (row) {
        const int64_t bytes = bytes_of(row->type), aligned = std::min(turns, widest_access / bytes);
        const Expr skew = cast(Type::I64, unary(Op::Misalignment, row)) / bytes;
        tiles.begin = select(less(axis.begin, axis.end), axis.begin - exact(Op::BitAnd, skew, aligned - 1), axis.end);
    }
    const TileAxis tile{axis, turns, load(tiles.index), bool(row)};
    out.emplace_back(For{tiles, run_tile({&tile, 1}, loop.body, {.contested = contested}), index(turns)});
    return out;
}

} // namespace kgenc::ir
