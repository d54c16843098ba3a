#include "backends/gpu/abreast_points.hpp"

#include "backends/gpu/grid.hpp"
#include "backends/gpu/pattern.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/tilings.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/abreast.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/shared_columns.hpp"

#include <algorithm>
#include <numeric>

namespace kgenc::gpu {

using namespace ir;

namespace {

constexpr int64_t longest_abreast = 8, word_size = 4;

struct SerialBody {
    Block body;
    Expr is_valid = boolean(true); ///< for the launcher
};

/// A window slides best down its columns, since its rows are then read alike however they are aligned. Its sides are
/// taken to be short, so that its sums need no blocks.
SerialBody serial_body(const Foreach& stage) {
    SerialBody serial{stage.body};
    const VarSet points = indices_of(stage.axes), changing = changing_in(stage);
    for (Stmt& stmt : serial.body) {
        auto* total = stmt.as<Reduction>();
        if (!total || total->axes.size() != 2 || trip_count(total->axes) || !is_known(total->axes, changing)) continue;
        const auto slides_down = [&](const Axis& axis) {
            return !std::ranges::all_of(slides_of(points, axis.index, total->body), &Slide::is_along_row);
        };
        if (!slides_down(total->axes[0])) continue;
        std::swap(total->axes[0], total->axes[1]);
        for (const Axis& axis : total->axes)
            serial.is_valid = both(serial.is_valid, at_most(length_of(axis), short_sum));
        for (Accumulator& accumulator : total->accumulators) accumulator.kind = Combine::None;
        if (std::ranges::any_of(total->accumulators,
                                [](const Accumulator& each) { return is_float(each.total->type); }))
            stmt.node = nest_reduction(*total, 1);
    }
    serialise(serial.body);
    return serial;
}

/// How the turns of one loop read their rows.
class Turns {
public:
    Turns(std::span<const Axis> axes, size_t fast, const InnerLoop& loop)
        : pattern(axes, loop.turn), slides(slides_of(indices_of(axes), loop.axis.index, loop.turn)),
          along(axes[fast].index) {
        std::vector<Axis> moving(axes.begin(), axes.end());
        moving.insert(moving.begin(), loop.axis);
        rows = streams_of(moving, loop.turn);
        std::erase_if(rows, [&](const Stream& stream) {
            return !stream.axes.contains(loop.axis.index) || !stream.axes.contains(along) ||
                   (stream.along != along && !slides_along(along));
        });
    }

    Pattern pattern;
    std::vector<Stream> rows; ///< those that move on at each turn

    bool slides_along(const Var& axis) const { return std::ranges::count(slides, axis, &Slide::axis) != 0; }

    bool is_shared_along(const Var& axis) const {
        return std::ranges::any_of(rows, [&](const Stream& row) { return !row.axes.contains(axis); });
    }

    bool has_narrow_rows() const {
        return std::ranges::any_of(rows, [](const Stream& row) { return row_step(*row.buffer) % word_size != 0; });
    }

    /// Rows that start anywhere are read a word to a thread.
    int64_t width() const {
        if (slides_along(along)) return longest_abreast;
        const int64_t access = drifts() ? word_size : widest_access;
        int64_t points = 1;
        for (const Stream& row : rows)
            points = std::max(points, access / std::gcd(row_step(*row.buffer) * scale_of(row), access));
        return std::min(points, longest_abreast);
    }

private:
    std::vector<Slide> slides;
    Var along;

    int64_t scale_of(const Stream& row) const {
        const auto held = std::ranges::find(pattern.footprints.all(), row.buffer, &Footprint::buffer);
        return held == pattern.footprints.all().end() ? 1 : std::max<int64_t>(held->row()->scale, 1);
    }

    bool drifts() const {
        return pattern.scatters() || std::ranges::any_of(pattern.footprints.all(), [&](const Footprint& each) {
                   return each.row() && each.row()->axis == along && !constant_value(each.row()->base);
               });
    }
};

/// The turns that a loop may have and not be taken abreast. Even a short one is, down columns that many points share.
int64_t short_turns_of(const Foreach& stage) {
    constexpr int64_t shortest_column = 2;
    const auto shares = [&](const Axis& axis) { return !trip_count({&axis, 1}) && shares_column(stage, axis.index); };
    const auto is_long = [](const Stmt& stmt) { return nested_turns(stmt) > short_nest; };
    return std::ranges::any_of(stage.axes, shares) && std::ranges::none_of(stage.body, is_long) ? shortest_column
                                                                                                : short_nest;
}

/// Halves sides until the registers and the code are few enough.
void fit_abreast(Tiling& tiling, const AbreastLoops& loops, const Turns& turns, std::span<const Axis> axes) {
    constexpr int64_t most_points = 32, carried_budget = 192, light_turn = 32;
    const auto reach = [&] {
        Tiling wider = tiling;
        for (Tiling::Step& step : wider.steps)
            if (turns.slides_along(axes[step.axis].index)) step.size += tiling.turns - 1;
        return wider;
    };
    const auto held = [&] { return turns.pattern.staged(reach()); };
    const auto fits = [&] {
        int64_t cost = loops.other_cost;
        for (const InnerLoop& loop : loops.inner) cost += cost_of(loop.turn) * tiling.turns;
        return tiling.points() <= most_points && tiling.points() * loops.carried <= carried_budget &&
               tiling.points() * cost <= costliest_tile && held() <= window_budget && turns.pattern.holds_all(reach());
    };
    while (tiling.points() > 1 && !fits()) {
        // A window's totals are given up where its points share least.
        const bool narrows =
            tiling.turns > 1 && tiling.points() * loops.carried > carried_budget && tiling.steps.back().size > 1;
        Tiling::Step& halved =
            narrows ? tiling.steps.back() : *std::ranges::max_element(tiling.steps, {}, &Tiling::Step::size);
        halved.size /= 2;
        if (turns.slides_along(axes[halved.axis].index)) tiling.turns = std::min(tiling.turns, halved.size);
    }
    // A compiler would fill the registers with every row's address, and leave too few threads.
    if (tiling.turns > 1 && held() + tiling.points() * loops.carried <= map_budget && turns.pattern.cost <= light_turn)
        tiling.registers = 80;
}

} // namespace

std::optional<AbreastTile> tile_abreast(const Foreach& stage, const KnobValues& knobs) {
    constexpr int64_t cheap_turn = 64, group_tiles = 256;
    if (stage.axes.empty()) return {};
    const Block body = serial_body(stage).body;
    const int64_t short_turns = short_turns_of(stage);
    const AbreastLoops loops = abreast_loops(stage.axes, body, short_turns);
    if (loops.inner.empty()) return {};
    AbreastTile tile{.tiling = plain_tiling(stage.axes, stage.body), .has_short_loops = short_turns < short_nest};
    tile.tiling.short_turns = short_turns;
    std::vector<Tiling::Step>& steps = tile.tiling.steps;
    const size_t fast = steps.back().axis;
    const InnerLoop& main = *std::ranges::max_element(
        loops.inner, {}, [&](const InnerLoop& loop) { return Turns(stage.axes, fast, loop).rows.size(); });
    const Turns turns(stage.axes, fast, main);
    auto side = std::ranges::find_if(
        steps, [&](const Tiling::Step& step) { return turns.slides_along(stage.axes[step.axis].index); });
    const bool slides = side != steps.end();
    if (!slides && turns.pattern.cost <= cheap_turn)
        side = std::ranges::find_if(
            steps, [&](const Tiling::Step& step) { return turns.is_shared_along(stage.axes[step.axis].index); });
    tile.shares = side != steps.end();

    steps.back().size = turns.width();
    if (tile.shares) side->size = longest_abreast;
    if (slides) tile.tiling.turns = longest_abreast;
    fit_abreast(tile.tiling, loops, turns, stage.axes);
    // Narrow elements are quicker to read again than to hold widened.
    if (tile.has_short_loops && (!tile.shares || turns.has_narrow_rows())) return {};
    const bool gains_words = turns.has_narrow_rows() && turns.pattern.cost <= 4 * cheap_turn;
    if (!gains_words && (!tile.shares || tile.tiling.points() == 1)) return {};
    if (tile.shares) side->size = knob(knobs, "rows", side->size);
    steps.back().size = knob(knobs, "vector", steps.back().size);
    tile.tiling.turns = knob(knobs, "turns", tile.tiling.turns);
    // A group's warps find the rows that they share in its cache.
    if (tile.shares && !slides) {
        steps.back().block = warp;
        side->block = group_tiles / warp;
    }
    return tile;
}

Attempt run_points_abreast(const Foreach& stage, LaunchWriter& launch) {
    const Tiling& tiling = launch.plan.tiling;
    const Grid grid(stage.axes, tiling, launch);
    Block device;
    const Expr before = launch.counted(device, "group_start", launch.group_number() * thread_word(Op::GroupSize));
    const Grid::Place place = grid.locate(before + thread_word(Op::ThreadIndex), {}, grid.tiles());
    append(device, place.repeats.prelude);
    SerialBody serial = serial_body(stage);
    append_if(device, place.repeats.present,
              run_abreast(place.tile, std::move(serial.body), tiling.turns, tiling.short_turns));
    const Expr group = launch.group_size();
    Attempt attempt = launch.finish(std::move(device), divide_up(grid.tiles(), group), group);
    attempt.is_valid = both(attempt.is_valid, serial.is_valid);
    attempt.suits = at_least(grid.tiles() * launch.plan.threshold, device_threads());
    return attempt;
}

} // namespace kgenc::gpu
