#include "backends/gpu/tilings.hpp"

#include "backends/gpu/grouped_points.hpp"
#include "backends/gpu/pattern.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>
#include <bit>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// Operations for each byte staged, beyond which instructions run out first.
constexpr int64_t busy = 4;
/// A device starts under 1,000 groups a microsecond, so a thread that moves fewer bytes cannot keep its memory busy.
constexpr int64_t least_moved = 32;

int64_t power_below(int64_t value) {
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

void tile_transpose(Tiling& tiling, const Pattern& pattern, size_t across, const KnobValues& knobs) {
    constexpr int64_t longest_side = 8, group_tiles = 256;
    const int64_t block = knob(knobs, "block", 8);
    tiling = tile_sides(pattern.axes.size(),
                        {across, knob(knobs, "rows", std::min(pattern.vector_along(across), longest_side)),
                         std::max<int64_t>(group_tiles / block, 1)},
                        {pattern.fast, knob(knobs, "vector", std::min(tiling.steps.back().size, longest_side)), block});
}

/// False if no point shares a row with another.
bool tile_window(Tiling& tiling, const Pattern& pattern, const KnobValues& knobs) {
    constexpr int64_t longest_side = 8;
    std::vector<Tiling::Step*> sides;
    for (size_t k = tiling.steps.size() - 1; k-- > 0 && sides.size() < 2;)
        if (pattern.halo(tiling.steps[k].axis) > 0) sides.push_back(&tiling.steps[k]);
    if (sides.empty()) return false;
    Tiling::Step& fast = tiling.steps.back();
    // Pixels that are whole words share a register two at a time.
    if (fast.size == 1 && pattern.widest_element() == 1 && pattern.halo(pattern.fast) > 0) fast.size = 2;
    // Rows of unknown alignment cost least in runs of 8 bytes. A tall window of bytes gains more from a tall tile.
    const bool is_tall = sides.size() == 1 && fast.size == widest_access && pattern.halo(sides[0]->axis) >= 4 &&
                         pattern.halo(pattern.fast) <= longest_side &&
                         (!pattern.has_border_value() || pattern.halo(sides[0]->axis) > 4);
    if (sides.size() > 1 && pattern.halo(pattern.fast) == 0) {
        // The last axis is one of channels, and often short.
        const bool is_wide = pattern.has_floats() && pattern.halo(sides[0]->axis) > 2;
        fast.size = knob(knobs, "vector", std::min<int64_t>(fast.size, pattern.has_narrow_rows() && !is_wide ? 4 : 2));
        sides[0]->size = knob(knobs, "rows", 4);
        sides[1]->size = knob(knobs, "planes", 4);
        return true;
    }
    // A box shares partial results between rows, which a star does not.
    const bool is_box = contains<For>(pattern.body) && pattern.halo(pattern.fast) <= 2;
    // Narrow floats take a register each once they are widened, as the rows of a tall window must be.
    const bool is_widened = (fast.size == longest_side && pattern.has_floats() && pattern.halo(sides[0]->axis) >= 4) ||
                            (fast.size > 4 && pattern.widest_element() >= 4);
    const int64_t stride = std::min<int64_t>(pattern.stride(pattern.fast), 2);
    fast.size = knob(knobs, "vector",
                     is_tall || is_widened       ? longest_side / 2
                     : fast.size > 4             ? longest_side / stride
                     : pattern.has_narrow_rows() ? fast.size
                                                 : std::max<int64_t>(fast.size / 2, 1));
    sides[0]->size = knob(knobs, "rows",
                          sides.size() > 1 ? (is_box ? 4 : 2)
                          : is_tall        ? longest_side * 2
                                           : longest_side / (pattern.has_narrow_rows() ? stride : 1));
    if (sides.size() > 1) sides[1]->size = knob(knobs, "planes", is_box || pattern.halo(pattern.fast) > 2 ? 2 : 4);
    // In three dimensions a group takes several rows of tiles, and finds their overlap in its cache.
    if (const int64_t block = knob(knobs, "block",
                                   sides.size() == 1          ? 1
                                   : fast.size < longest_side ? 32
                                                              : 16);
        block > 1) {
        fast.block = block;
        sides[0]->block = std::max<int64_t>(256 / block, 1);
    }
    return true;
}

void fit_window(Tiling& tiling, const Pattern& pattern, const KnobValues& knobs) {
    constexpr int64_t side = 4, square_budget = 704;
    const bool is_given = knobs.contains("vector") || knobs.contains("rows");
    const int64_t windows = std::ranges::count_if(tiling.steps, [](const Tiling::Step& step) { return step.size > 1; });
    if (!is_given && windows == 2 && tiling.steps.back().size == 2 && pattern.halo(pattern.fast) >= side &&
        !pattern.fits(tiling, window_budget)) {
        // A square has the least halo for its points.
        Tiling square = tiling;
        for (Tiling::Step& step : square.steps) step.size = step.size > 1 ? side : 1;
        if (pattern.fits(square, square_budget) && pattern.holds_all(square)) return void(tiling = square);
    }
    shrink(tiling, pattern, window_budget);
    // A window with a stride shares too little to be worth more than registers hold.
    for (Tiling::Step& step : tiling.steps)
        while (!is_given && pattern.stride(pattern.fast) > 1 && step.size > 1 && !pattern.holds_all(tiling))
            step.size /= 2;
    // A point may write many elements, as where it spreads its window out.
    for (Tiling::Step& step : tiling.steps)
        while (step.size > 1 && pattern.written_bytes() * tiling.points() > window_budget / 2) step.size /= 2;
    // What no registers can hold is read an element at a time, and so best by neighbouring threads.
    if (!is_given && windows > 2 && !pattern.holds_all(tiling)) tiling.steps.back().size = 1;
}

/// Enough tiles at once to keep the memory busy.
int64_t repeats_for(const Tiling& tiling, const Pattern& pattern) {
    constexpr int64_t most_repeats = 4;
    // A busy thread has work to do while its second tile arrives.
    const int64_t least = tiling.is_busy ? 2 : 1;
    if (pattern.cost * tiling.points() * most_repeats > costliest_tile / 8) return least;
    const int64_t in_flight = pattern.read_bytes() * tiling.points(), moved = pattern.fresh_bytes() * tiling.points();
    const bool combines = !reduce_buffers(pattern.body).empty();
    // A read waits behind the device's stores even for what is cached, so each wait must be followed by many.
    if (!combines && pattern.reads_only_shared()) return power_below(4 * least_moved / std::max(moved, widest_access));
    const int64_t wanted = combines ? most_repeats * widest_access : widest_access;
    const int64_t repeats =
        std::max({least, in_flight > 0 ? wanted / in_flight : 1, least_moved / std::max<int64_t>(moved, 1)});
    return std::min(power_below(repeats), most_repeats);
}

void tile_map(Tiling& tiling, const Pattern& pattern, const KnobValues& knobs) {
    const bool is_heavy = pattern.is_heavy() && pattern.halo(pattern.fast) == 0;
    int64_t& vector = tiling.steps.back().size;
    // Records of narrow elements are taken four at a time where that makes one wide store, or whole words to read.
    constexpr int64_t word = 4, longest_read = 64;
    if (const int64_t written = pattern.longest_written(tiling);
        vector == 1 && pattern.has_narrow_rows() && !pattern.scatters() &&
        (written == word || (written == 2 * word && pattern.read_bytes() % word != 0)))
        vector = word;
    tiling.is_busy = !is_heavy && pattern.has_floats() && vector == widest_access / 2 &&
                     pattern.cost * vector > busy * pattern.staged(tiling);
    // A longer run would fill each sector in pieces that arrive far apart.
    if (pattern.longest_written(tiling) > 2 * widest_access && vector > 1 && pattern.has_narrow_rows()) vector /= 2;
    const bool is_long = pattern.longest_written(tiling) > widest_access;
    if (is_long && (vector > 4 || pattern.longest_written(tiling) % widest_access != 0) && vector > 1) vector /= 2;
    // Nor do wide elements gain from more than two accesses.
    if (vector == widest_access && pattern.widest_element() >= 4) vector /= 2;
    // A row of a few words is best taken in whole tiles.
    if (const int64_t length = trip_count({&pattern.axes[pattern.fast], 1}).value_or(1);
        length % word == 0 && length < word * widest_access)
        vector = std::gcd(vector, length);
    // With longer runs, a warp's load would touch more lines than the first cache keeps for it.
    while (vector > 1 && pattern.halo(pattern.fast) == 0 && pattern.longest_read(tiling) > longest_read) vector /= 2;
    vector = knob(knobs, "vector", is_heavy ? 1 : vector);
    // Each point may read a block, of which registers hold only a few.
    while (vector > 1 && !pattern.holds_all(tiling)) vector /= 2;
    shrink(tiling, pattern, map_budget);
    const int64_t room = power_below(2 * map_budget / std::max<int64_t>(pattern.staged_in_turn(tiling), 1));
    tiling.repeats = knob(knobs, "repeats", is_heavy ? 1 : std::min(repeats_for(tiling, pattern), room));
    // With no branches between them, the stores of a longer run would drift apart, and fill sectors in pieces.
    tiling.wants_twin = pattern.has_narrow_rows() && !is_long && pattern.longest_written(tiling) <= widest_access;
    tiling.is_slight = !is_heavy && pattern.fresh_bytes() * tiling.points() * tiling.repeats < 2 * least_moved;
}

/// Of the reads that are the same all along a slower axis, those that run along the most faster ones.
Tiling::Rereading find_rereading(const Tiling& tiling, const Pattern& pattern) {
    std::map<size_t, int64_t> bytes;
    for (const Stream& stream : pattern.streams) {
        size_t steps = tiling.steps.size();
        while (steps > 0 && stream.axes.contains(pattern.axes[tiling.steps[steps - 1].axis].index)) steps--;
        if (steps > 0 && steps < tiling.steps.size() && !stream.written) bytes[steps] += stream.bytes();
    }
    return bytes.empty() ? Tiling::Rereading{} : Tiling::Rereading{bytes.begin()->first, bytes.begin()->second};
}

/// Each row starts at a new block of an `aosoa` buffer, so its tiles should start at a new warp.
void align_warps_to_blocks(Tiling& tiling, const Pattern& pattern) {
    Tiling::Step& fast = tiling.steps.back();
    for (const Stream& stream : pattern.streams)
        if (stream.buffer->layout == Layout::Aosoa && tiling.steps.size() > 1)
            fast.block = std::max(fast.block, power_below(std::min(stream.buffer->block / fast.size, warp)));
}

Var buffer_to_align(const Pattern& pattern) {
    for (const Footprint& footprint : pattern.footprints.all()) {
        const Span* row = footprint.row();
        // Some whole number of odd records reaches an aligned place.
        const bool has_odd_records = row && row->scale == 1 && !row->reversed &&
                                     footprint.buffer()->layout == Layout::Aos &&
                                     footprint.buffer()->elements() % 2 != 0;
        if (footprint.written && (footprint.plain_rows_along() || has_odd_records) &&
            row->axis == pattern.axes[pattern.fast].index)
            return footprint.buffer();
    }
    return {};
}

/// The points by which tiles must start early for what they write to be aligned, where the rows are.
int64_t lead_of(const Pattern& pattern, int64_t points) {
    const Axis& axis = pattern.axes[pattern.fast];
    const auto written = std::ranges::find(pattern.footprints.all(), true, &Footprint::written);
    const Span* row = written == pattern.footprints.all().end() ? nullptr : written->row();
    if (!row || row->axis != axis.index || row->scale != 1 || row->reversed || row->low != 0) return 0;
    return constant_value(row->start_at(axis.begin)).value_or(0) & (points - 1);
}

/// The first of the elements that run along the axis, if working out its place does no harm; else null.
Expr start_of_row(const Expr& element, const Axis& axis) {
    const auto is_risky = [](const Expr& part) {
        return part->op == Op::Call || is_division(part->op) || (part->op == Op::Load && !part->operands.empty());
    };
    const auto is_simple = [&](const Expr& at) { return !contains(at, is_risky); };
    if (element->variable->layout == Layout::Aosoa || !std::ranges::all_of(element->indices(), is_simple)) return {};
    return substitute(element, {{axis.index, axis.begin}});
}

/// Tiles align to the row that brings the most from memory, and not to a mask or to weights beside it.
std::pair<size_t, int> traffic_of(const Expr& access) {
    return {access->variable->dimensions.size(), bytes_of(access->type)};
}

Expr row_to_align(const Pattern& pattern) {
    const Axis& axis = pattern.axes[pattern.fast];
    Expr best;
    for (const Footprint& each : pattern.footprints.all()) {
        const Span* row = each.buffer()->dimensions.size() > 1 ? each.row() : nullptr;
        if (!row || row->axis != axis.index || row->scale != 1 || row->reversed) continue;
        // A box is moved in whole accesses from where its first point stands, whatever that reads beside it.
        Operands at = each.first_element()->operands;
        at[each.buffer()->dimensions.size() - 1] = row->start_at(load(axis.index));
        const Expr start = start_of_row(load(each.buffer(), std::move(at)), axis);
        if (start && (!best || traffic_of(best) < traffic_of(start))) best = start;
    }
    return best;
}

Tiling tile_own_points(const Pattern& pattern, const KnobValues& knobs) {
    Tiling tiling = ordered_tiling(pattern.axes.size(), pattern.fast);
    if (contains_open_serial_loop(pattern.body)) return tiling;
    tiling.steps.back().size = pattern.vector_along(pattern.fast);
    // Where reads scatter, a tile pays only by writing narrow elements in whole words.
    if (pattern.scatters()) tiling.steps.back().size = pattern.word_points();
    if (const auto across = pattern.transposed_axis()) {
        tile_transpose(tiling, pattern, *across, knobs);
        shrink(tiling, pattern, window_budget);
        return tiling;
    }
    // Such planes are all out of line with each other, and best read by neighbouring threads.
    const auto is_shifted = [](const Footprint& each) {
        return each.is_shifted_planes() && bytes_of(each.buffer()->type) >= 4;
    };
    if (std::ranges::any_of(pattern.footprints.all(), is_shifted)) {
        tiling.steps.back().size = 1;
    } else if (tile_window(tiling, pattern, knobs)) {
        fit_window(tiling, pattern, knobs);
        // The edge's loads would take more registers than the tile needs, and leave fewer threads to hide latency.
        if (pattern.is_light(tiling))
            tiling.registers = knob(knobs, "registers", tiling.steps.back().size > 4 ? 72 : 64);
        tiling.is_busy = true;
        tiling.lead = lead_of(pattern, tiling.steps.back().size);
        return tiling;
    }
    tile_map(tiling, pattern, knobs);
    tiling.rereading = find_rereading(tiling, pattern);
    align_warps_to_blocks(tiling, pattern);
    if (tiling.points() > 1) tiling.aligns_to = buffer_to_align(pattern);
    if (!reduce_buffers(pattern.body).empty()) tiling.aligned_row = row_to_align(pattern);
    return tiling;
}

Tiling tile_shared_points(const Pattern& pattern, bool is_known, const KnobValues& knobs) {
    Tiling tiling = ordered_tiling(pattern.axes.size(), pattern.fast);
    if (!is_known || pattern.is_heavy()) {
        align_warps_to_blocks(tiling, pattern);
        return tiling;
    }
    constexpr int64_t most_points = 64, most_repeats = 8, column_points = 4;
    const Var& along = pattern.axes[pattern.fast].index;
    const bool crosses_rows = std::any_of(pattern.streams.begin(), pattern.streams.end(), [&](const Stream& stream) {
        return stream.along != along && stream.axes.contains(along);
    });
    const int64_t vector = crosses_rows         ? column_points * (pattern.bytes() > 4 ? 2 : 1)
                           : pattern.scatters() ? 1
                                                : pattern.vector_along(pattern.fast);
    tiling.steps.back().size = knob(knobs, "vector", vector);
    if (!crosses_rows && tile_window(tiling, pattern, knobs)) {
        for (Tiling::Step& step : tiling.steps) step.block = 1;
        shrink(tiling, pattern, map_budget);
        return tiling;
    }
    shrink(tiling, pattern, range_budget);
    align_warps_to_blocks(tiling, pattern);
    const Expr& row = tiling.aligned_row = row_to_align(pattern);
    tiling.is_busy = pattern.has_narrow_rows();
    tiling.wants_twin = tiling.is_busy && (!row || is_constant(row->operands[row->variable->dimensions.size() - 1], 0));
    const int64_t by_bytes = range_budget / std::max<int64_t>(pattern.bytes() * tiling.points(), 1);
    const int64_t repeats = std::min({by_bytes, most_points / tiling.points(), most_repeats});
    tiling.repeats = knob(knobs, "repeats", power_below(crosses_rows ? repeats / 2 : repeats));
    return tiling;
}

} // namespace

int64_t Tiling::points() const {
    int64_t count = 1;
    for (const Step& step : steps) count *= step.size;
    return count;
}

void shrink(Tiling& tiling, const Pattern& pattern, int64_t budget) {
    while (tiling.points() > 1 && !pattern.fits(tiling, budget)) {
        Tiling::Step* longest = &tiling.steps.back();
        for (Tiling::Step& step : tiling.steps)
            if (step.size > 1 && step.size * 2 > longest->size &&
                (longest == &tiling.steps.back() || step.size > longest->size))
                longest = &step;
        longest->size /= 2;
    }
}

Tiling ordered_tiling(size_t count, size_t fast) {
    Tiling tiling;
    for (size_t k = 0; k < count; k++)
        if (k != fast) tiling.steps.push_back({k});
    if (count > 0) tiling.steps.push_back({fast});
    return tiling;
}

Tiling plain_tiling(std::span<const Axis> axes, Statements body) {
    return ordered_tiling(axes.size(), fastest_axis(axes, streams_of(axes, body)));
}

Tiling tile_points(std::span<const Axis> axes, Statements body, const KnobValues& knobs) {
    if (axes.empty()) return {};
    return tile_within_groups(axes, body, [&](const Pattern& pattern) { return tile_own_points(pattern, knobs); });
}

Tiling tile_sides(size_t axes, Tiling::Step slower, Tiling::Step faster) {
    Tiling tiling = ordered_tiling(axes, faster.axis);
    std::erase_if(tiling.steps,
                  [&](const Tiling::Step& step) { return step.axis == slower.axis || step.axis == faster.axis; });
    tiling.steps.insert(tiling.steps.end(), {slower, faster});
    return tiling;
}

Tiling tile_short_sides(const Foreach& stage, size_t written_axis, size_t read_axis) {
    const Pattern pattern(stage.axes, stage.body);
    // Neighbouring warps read the same lines, and find them in the cache.
    Tiling tiling =
        tile_sides(stage.axes.size(), {read_axis, 1, 8}, {written_axis, pattern.vector_along(written_axis), 32});
    if (contains_open_serial_loop(stage.body)) tiling.steps.back().size = 1;
    shrink(tiling, pattern, map_budget);
    return tiling;
}

Tiling tile_range(const Stmt& range, bool is_known, const KnobValues& knobs) {
    Block body = range.is<Foreach>() ? range.as<Foreach>()->body : range.as<Reduction>()->body;
    serialise(body);
    return tile_within_groups(axes_of(range), body,
                              [&](const Pattern& pattern) { return tile_shared_points(pattern, is_known, knobs); });
}

int64_t turns_at_once(const For& loop, bool has_few_threads, const KnobValues& knobs) {
    const Pattern pattern({&loop.axis, 1}, loop.body);
    const bool is_held = std::ranges::any_of(pattern.footprints.all(), [&](const Footprint& footprint) {
        return std::ranges::count(footprint.spans, loop.axis.index, &Span::axis) != 0;
    });
    if (!is_held || pattern.is_heavy()) return 1;
    // Along a row, a thread should take whole sectors.
    constexpr int64_t column_turns = 8, most_turns = 32;
    const int64_t row_accesses = pattern.bytes() > pattern.read_bytes() ? 2 : 8;
    const int64_t turns = std::clamp(pattern.vector_along(0) * row_accesses, column_turns, most_turns);
    Tiling tiling{.steps = {{0, knob(knobs, "turns", has_few_threads ? most_turns : turns)}}};
    shrink(tiling, pattern, map_budget);
    return tiling.points();
}

Tiling tile_kept(std::span<const Expr> reads, const Axis& axis, Row row, bool writes_bytes, const KnobValues& knobs) {
    int64_t bytes = 0, widest = 1;
    for (const Expr& read : reads) {
        bytes += bytes_of(read->type);
        widest = std::max<int64_t>(widest, bytes_of(read->type));
    }
    const int64_t points = std::min(power_below(range_budget / (row == Row::Short ? 2 : 1) / bytes), most_kept);
    // Each pass of a search asks of every tile whether it exists.
    const int64_t least = row == Row::Searched ? points / 2 : writes_bytes ? std::min(points, widest_access / 2) : 1;
    const int64_t vector = knob(knobs, "vector", std::max(widest_access / widest, least));
    return {.steps = {{0, vector}},
            .repeats = knob(knobs, "repeats", power_below(points / vector)),
            .aligned_row = vector > 1 ? start_of_row(std::ranges::max(reads, {}, traffic_of), axis) : Expr(),
            .is_busy = widest < 4};
}

} // namespace kgenc::gpu
