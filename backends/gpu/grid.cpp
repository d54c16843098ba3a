#include "backends/gpu/grid.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

Expr at_values(const Expr& place, const Substitution& values) {
    return unary(Op::Misalignment, substitute(place, values));
}

/// For a place that is so many `elements` past an aligned one; modulo 16.
Expr points_past_aligned(const Expr& place, const Expr& elements) {
    const int64_t each = point_elements(*place->variable), even = each & -each;
    // The cube of an odd number is its inverse, modulo 16.
    const int64_t odd = each / even % widest_access;
    return elements / even * (odd * odd * odd % widest_access);
}

Expr points_past_aligned(const Expr& place) {
    return points_past_aligned(place, cast(Type::I64, unary(Op::Misalignment, place)) / bytes_of(place->type));
}

} // namespace

Grid::Grid(std::span<const Axis> axes, const Tiling& tiling, LaunchWriter& launch, Statements body, Block* device)
    : tiling(tiling), launch(launch), on_host(device == nullptr), count(index(1)) {
    if (tiling.aligns_to && !launch.is_twin) find_slack(axes, body);
    if (tiling.aligned_row && is_even()) promise_no_head();
    if (tiling.lead != 0) slack = index(tiling.lead);
    const auto work_out = [&](const std::string& name, const Expr& value) {
        return on_host ? launch.count(name, value) : named(*device, name, value);
    };
    for (const Tiling::Step& step : tiling.steps) {
        const Axis& axis = axes[step.axis];
        const std::string& name = axis.index->name;
        Side& side = sides.emplace_back(Side{axis, step.size});
        Expr length = on_host
                          ? length_of(axis)
                          : select(less(axis.begin, axis.end), binary(Op::Subtract, axis.end, axis.begin), index(0));
        length = work_out(name + "_length", length);
        if (is_even()) launch.promises.push_back(equal(length % step.size, 0));
        if (slack && &step == &tiling.steps.back()) length = select(less(0, length), length + slack, index(0));
        side.blocks = work_out(name + "_tiles", divide_up(length, step.size));
        Expr tiles = side.blocks;
        if (step.block > 1 && on_host) {
            side.block_bits = launch.size(name + "_block_bits", bits_to_count(minimum(tiles, step.block)));
            side.blocks = work_out(name + "_blocks", divide_up(tiles, exact(Op::ShiftLeft, 1, side.block_bits)));
            tiles = exact(Op::ShiftLeft, side.blocks, side.block_bits);
        }
        count = on_host ? size_product(count, tiles) : binary(Op::Multiply, count, tiles);
    }
    count = work_out("tiles", count);
}

void Grid::find_slack(std::span<const Axis> axes, Statements body) {
    const Footprints footprints(axes, body, Reversed::Held, Written::InParts);
    const auto written = std::find_if(footprints.all().begin(), footprints.all().end(),
                                      [&](const Footprint& each) { return each.buffer() == tiling.aligns_to; });
    if (needs_device(written->first_element())) return;
    const Axis& fast = axes[tiling.steps.back().axis];
    row_start = substitute(written->first_element(), {{fast.index, fast.begin}});

    Substitution first;
    for (const Axis& axis : axes) first[axis.index] = axis.begin;
    Expr bits = at_values(row_start, first);
    for (const Axis& axis : axes) {
        if (axis.index == fast.index) continue;
        Substitution next = first;
        next[axis.index] = axis.begin + 1;
        bits = binary(Op::BitOr, bits, at_values(row_start, next));
    }

    const int64_t points = std::min(tiling.steps.back().size, widest_access / bytes_of(tiling.aligns_to->type));
    const Expr is_aligned = equal(exact(Op::BitAnd, bits, points * bytes_of(tiling.aligns_to->type) - 1), 0);
    slack = launch.size("slack", select(is_aligned, index(0), index(points - 1)));
}

/// So that a twin adds in the same order as the plan that addresses may force in its place.
void Grid::promise_no_head() {
    const Var& buffer = tiling.aligned_row->variable;
    const int64_t each = point_elements(*buffer), elements = tiling.points() * (each & -each);
    for (size_t k = 0; k + 1 < buffer->dimensions.size(); k++)
        launch.promises.push_back(equal(offset_along(buffer, k, index(1)) % elements, 0));
}

void Grid::peel(Block& device) {
    const Side& side = sides[0];
    const std::string& name = side.axis.index->name;
    const Expr length = launch.count(name + "_length", length_of(side.axis));
    const Expr& row = tiling.aligned_row;
    const Expr skew = row ? points_past_aligned(row, exact(Op::BitAnd, unary(Op::Offset, row), 0xffff)) : index(0);
    head = declare_count(device, name + "_head", exact(Op::BitAnd, 0 - skew, side.size - 1));
    count = declare_count(device, name + "_whole_tiles", maximum(length - head, 0) / side.size);
}

Stmt Grid::run_ends(const Expr& first, const Expr& gap, const Expr& guard, Block point) const {
    const Side& side = sides[0];
    const Expr length = launch.count(side.axis.index->name + "_length", length_of(side.axis));
    const Expr skipped = count * side.size;
    // The mask changes nothing, but shows that the count is small.
    const Expr ends = exact(Op::BitAnd, length - skipped, 2 * side.size - 1);
    const Var end = local("loose", Type::I64);
    point.insert(point.begin(),
                 Declare{side.axis.index, side.axis.begin + select(less(end, head), load(end), end + skipped)});
    return clone({For{{end, first, select(guard, ends, index(0))}, std::move(point), gap}})[0];
}

Expr Grid::declare_count(Block& block, std::string name, const Expr& value) const {
    return on_host ? launch.counted(block, std::move(name), value) : named(block, std::move(name), value);
}

Grid::Place Grid::locate(const Expr& first, const Expr& gap, const Expr& end, const Var& slot) const {
    Place place{.repeats = {.count = tiling.repeats,
                            .slot = slot ? slot : local("slot", Type::I64),
                            .is_busy = tiling.is_busy}};
    place.repeats.rows_are_aligned = bool(head);
    if (is_even()) place.repeats.promises = &launch.promises;
    Block& out = place.repeats.prelude;
    Expr rest = declare_count(out, "tile", tiling.repeats > 1 ? first + place.repeats.slot * gap : first);
    Expr& present = place.repeats.present = less(rest, end);
    if (tiling.runs_backwards) rest = declare_count(out, "tile_from_end", maximum(end - 1 - rest, 0));

    std::vector<Expr> within(sides.size(), index(0));
    for (size_t k = sides.size(); k-- > 0;) {
        if (!sides[k].block_bits) continue;
        const Expr bits = exact(Op::BitAnd, sides[k].block_bits, 15);
        within[k] = declare_count(out, sides[k].axis.index->name + "_in_block",
                                  exact(Op::BitAnd, rest, exact(Op::ShiftLeft, 1, bits) - 1));
        rest = declare_count(out, "rest", exact(Op::ShiftRight, rest, bits));
    }
    place.tile.resize(sides.size());
    Substitution origins;
    for (size_t k = sides.size(); k-- > 0;) {
        const Side& side = sides[k];
        const std::string& name = side.axis.index->name;
        // A tile that does not exist may have come from an empty grid.
        const Expr blocks = on_host ? side.blocks : maximum(side.blocks, 1);
        Expr digit = k == 0 ? rest : rest % blocks;
        if (k > 0) rest = declare_count(out, "rest", rest / blocks);
        if (side.block_bits)
            digit = declare_count(out, name + "_block",
                                  exact(Op::ShiftLeft, digit, exact(Op::BitAnd, side.block_bits, 15))) +
                    within[k];
        // Beyond the last tile, the first axis's digit has no bound. It needs one if it will be multiplied.
        const bool counts_runs = side.axis.end->ops.has_any(OpSet::between(Op::Divide, Op::ShiftRight));
        if (k == 0 && (side.size > 1 || counts_runs) && launch.plan.narrow && sides.size() > 1)
            digit = minimum(digit, side.block_bits ? index(INT32_MAX / 2 / side.size) : blocks);
        const Expr origin =
            side.axis.begin + (head ? head : index(0)) + declare_count(out, name + "0", digit * side.size);
        place.tile[k] = {side.axis, side.size, named(out, name + "_first", origin)};
        place.tile[k].is_even = is_even() || head;
        place.tile[k].has_head = head && !is_constant(head, 0);
        place.tile[k].is_on_grid = is_constant(side.axis.begin, 0) && !place.tile[k].has_head;
        origins[side.axis.index] = place.tile[k].origin;
    }
    if (slack) {
        TileAxis& fast = place.tile.back();
        const Expr skew = tiling.lead != 0 ? slack : points_past_aligned(substitute(row_start, origins));
        fast.origin = declare(out, fast.axis.index->name + "_first", fast.origin - exact(Op::BitAnd, skew, slack));
        fast.shifted = true;
        fast.is_on_grid = false;
    }
    for (size_t k = 0; k < sides.size(); k++)
        if (sides[k].block_bits || place.tile[k].shifted)
            present = both(present, less(place.tile[k].origin, sides[k].axis.end));
    return place;
}

} // namespace kgenc::gpu
