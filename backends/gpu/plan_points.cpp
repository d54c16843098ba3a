
#include "backends/gpu/bins.hpp"
#include "backends/gpu/group_tile.hpp"
#include "backends/gpu/pattern.hpp"
#include "backends/gpu/planning.hpp"
#include "backends/gpu/records.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/swept_rows.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/join_axes.hpp"
#include "codegen/passes/pack_records.hpp"
#include "codegen/passes/shared_columns.hpp"
#include "codegen/passes/tile_loops.hpp"

#include <algorithm>
#include <numeric>

namespace kgenc::gpu {

using namespace ir;

void Planning::plan_turned(const Transposition& turned, bool is_main) {
    constexpr int64_t word = 4;
    Plan& plan = add(Schedule::Turned, Suits::LongSides);
    int64_t bytes = 0, written = 1;
    for (const Expr& read : turned.reads) bytes += bytes_of(read->type) * point_elements(*read->variable);
    for (const Var& buffer : buffers_among(written_variables(stage.body)))
        written = std::max(written, bytes_of(buffer->type) * point_elements(*buffer));
    // A tile's rows are 64 to 256 bytes, and it fits in the shared memory that every device has.
    const auto fit_tile = [&](int64_t wanted) {
        int64_t read_side = knob(knobs, "read_side", bytes <= word ? 64 : 32);
        int64_t written_side = knob(knobs, "written_side", wanted);
        while ((read_side + 1) * written_side * bytes > shared_bytes)
            (read_side > written_side ? read_side : written_side) /= 2;
        return tile_sides(stage.axes.size(), {turned.read_axis, read_side}, {turned.written_axis, written_side});
    };
    plan.threshold = bytes == 1 ? 32 : 16;
    plan.narrow = true;
    plan.kept = turned.reads;
    // Narrow elements are moved in words, and words in the widest accesses.
    const bool has_words = bytes == word && written == word && bytes_of(turned.reads[0]->type) == word;
    const int64_t access = has_words ? widest_access : word;
    plan.runs[0] = knob(knobs, "vector", access / std::gcd(bytes, access));
    plan.runs[1] = knob(knobs, "vector", access / std::gcd(written, access));
    plan.tiling = fit_tile(bytes == 1 && written == 1 ? 128 : 64);
    Plan shifting = plan;
    if (bytes % word == 0) plan.group = knob(knobs, "group", 2 * default_group);
    if (!is_main || plan.runs[1] == 1 || plan.runs[1] * 2 > plan.tiling.steps.back().size || !turned.written ||
        bytes_of(turned.written->type) != written)
        return;
    // A run is written at once only from an aligned place.
    shifting.suffix = "_turned_odd";
    shifting.aligned_place = turned.written;
    shifting.aligned_unit = plan.runs[1];
    // A part of a sector costs memory more than the whole. But a thread that has a long share of the writing cannot
    // wait for other reads at each turn.
    if (Pattern(stage.axes, stage.body).read_bytes() <= bytes) {
        constexpr int64_t sector = 32, longest_row = 256;
        shifting.tiling = fit_tile(longest_row / written);
        shifting.aligned_unit =
            std::max(std::min(sector / written, shifting.tiling.steps.back().size / 4), plan.runs[1]);
        if (bytes < word) shifting.group = knob(knobs, "group", default_group / 2);
    }
    plan.suits = Suits::AlignedRows;
    plan.aligned_unit = written < word ? shifting.aligned_unit : plan.runs[1];
    plans.push_back(std::move(shifting));
}

bool Planning::plan_bins(const Tiling& tiling, bool narrow) {
    const size_t slices = count_slices(stage);
    const VarSet bins = private_bins(stage, slices);
    if (bins.empty()) return false;
    Plan& plan = add(Schedule::Bins, Suits::ManyPointsABin, 8);
    plan.narrow = narrow;
    plan.tiling = slices == 0 ? tiling : tile_points(std::span(stage.axes).subspan(slices), stage.body, knobs);
    if (slices != 0) plan.tiling.aligns_to = {};
    plan.buffers = bins;
    plan.slices = slices;
    plan.has_twin = plan.tiling.wants_twin && plan.tiling.points() > 1;
    // Groups that all end by combining into the same lines are few and large, and all run at once.
    const bool is_crowded = slices == 0 && share_many_bins(stage, bins);
    if (is_crowded) plan.group = knob(knobs, "group", 2 * default_group);
    plan.waves = knob(knobs, "waves", is_crowded ? 3 : 16);
    if (choice != Choice::Fast) add_general();
    return true;
}

std::map<Var, int64_t> Planning::turns_of_loops(bool has_few_threads) const {
    constexpr int64_t short_loop = 64;
    std::map<Var, int64_t> loops;
    visit_stmts(stage.body, [&](const Stmt& stmt) {
        if (trip_count(axes_of(stmt)).value_or(largest_size) <= short_loop || !can_tile_loop(stmt)) return;
        if (const int64_t turns = turns_at_once(*stmt.as<For>(), has_few_threads, knobs); turns > 1)
            loops[axes_of(stmt)[0].index] = turns;
    });
    return loops;
}

void Planning::plan_few_threads() {
    Plan plan = plans.back();
    plan.loops = turns_of_loops(true);
    if (plan.loops == plans.back().loops) return;
    plan.suffix = "_few";
    plan.suits = Suits::FewThreads;
    plans.insert(plans.end() - 1, std::move(plan));
}

void Planning::plan_swept() {
    constexpr int64_t word = 4, stretch_bytes = 8192, cheap_turn = 8, least_side = 32, threads = 128;
    std::vector<Sweep> sweeps = find_sweeps(stage);
    if (sweeps.empty()) return;
    int64_t widest = 1, cost = 0, places = 0;
    for (const Sweep& sweep : sweeps) {
        const For& loop = *stage.body[sweep.loop].as<For>();
        const Pattern turn({&loop.axis, 1}, loop.body);
        if (turn.is_heavy()) return;
        cost = std::max(cost, turn.cost);
        places += std::ssize(sweep.places);
        for (const Expr& place : sweep.places) widest = std::max<int64_t>(widest, bytes_of(place->type));
    }
    // Memory is quickest in long stretches, but only a thread a row computes, so more work a byte needs more rows.
    const int64_t rows = std::clamp<int64_t>((cost <= cheap_turn ? 64 : 128) / widest, 16, 64);
    Plan& plan = add(Schedule::Swept, Suits::LongSides, least_side);
    plan.narrow = true;
    plan.group = knob(knobs, "group", threads);
    plan.tiling = ordered_tiling(stage.axes.size(), stage.axes.size() - 1);
    plan.tiling.steps.back().size = rows;
    plan.tiling.turns = (places > 3 ? stretch_bytes / 2 : stretch_bytes) / rows / widest;
    plan.sweeps = std::move(sweeps);
    plan.runs[0] = std::max<int64_t>(word / widest, 1);
}

void Planning::plan_folded() {
    const auto folded = count_slices(stage) == 0 ? fold_axes(original) : std::nullopt;
    if (!folded) return;
    const Foreach shaped = shape_stage(folded->stage);
    const Tiling tiling = tile_points(shaped.axes, shaped.body, knobs);
    const int64_t vector = tiling.points();
    if (folded->divides && is_constant(folded->row_length % vector, 0)) return;
    if (vector > 1 || (!folded->divides && !wide_records(shaped).empty()))
        add(Schedule::Folded, folded->divides ? Suits::AwkwardRows : Suits::Always, vector);
    if (vector == 1 || !folded->divides || !tiling.wants_twin) return;
    // Without divisions it pays for long rows too, of which a warp would otherwise often hold an end.
    const auto wrapped = fold_axes(original, Folds::Wrapped);
    if (!wrapped || wrapped->divides) return;
    Plan& plan = add(Schedule::Folded, Suits::RaggedRows, vector);
    plan.folds = Folds::Wrapped;
    plan.suffix = "_wrapped";
}

void Planning::plan_records() {
    const bool has_rows = stage.axes.size() > 1;
    if (has_rows && (choice != Choice::All || !plans.empty())) return;
    const VarSet records = wide_records(stage);
    if (records.empty()) return;
    // A full window gains more from sharing its rows in registers.
    const Footprints footprints(stage.axes, stage.body);
    if (has_rows && !std::ranges::all_of(footprints.all(), &Footprint::is_cross)) return;
    Plan& plan = add(Schedule::Records);
    plan.group = std::min(plan.group, record_group);
    plan.buffers = records;
    if (!has_rows) return;
    // A group takes a stretch of one row.
    plan.suits = Suits::LongRows;
    plan.threshold = record_group * 3 / 4;
    plan.suffix = "_records";
    plan.narrow = true;
}

bool Planning::divides() const {
    return contains_expr(
        stage.body, [](const Expr& expr) { return is_division(expr->op) && is_integer(expr->type) && expr->exact; });
}

bool Planning::wraps() const {
    return contains_expr(stage.body, [](const Expr& expr) { return expr->access.border == Border::Wrap; });
}

void Planning::plan_points() {
    const auto turned = choice == Choice::All || choice == Choice::Fast ? find_transposition(stage) : std::nullopt;
    const auto abreast = choice == Choice::All && !turned ? tile_abreast(stage, knobs) : std::nullopt;
    if (abreast && abreast->has_short_loops) add_abreast(*abreast);
    // A thread whose loop shares its columns gains more from that than from whole words.
    const bool shares_columns =
        std::ranges::any_of(original.axes, [&](const Axis& axis) { return shares_column(original, axis.index); });
    if (choice == Choice::All && !turned && !shares_columns) plan_folded();
    if (choice == Choice::All && turned && join_axes(stage)) add(Schedule::Joined);
    if (turned) {
        const bool is_main = plans.empty();
        if (is_main) plan_short_side(*turned);
        plan_turned(*turned, is_main);
    }
    const Tiling tiling = turned ? tile_short_sides(stage, turned->written_axis, turned->read_axis)
                                 : tile_points(stage.axes, stage.body, knobs);
    const bool narrow = choice == Choice::Fast ? stage.axes.size() > 1 || divides() || wraps()
                                               : choice == Choice::All && stage.axes.size() > 1;
    if (choice == Choice::All && plans.empty() && pack_records(stage)) add(Schedule::Packed);
    if (choice != Choice::Spread && plan_bins(tiling, narrow)) return;
    plan_records();
    if (!plans.empty() && plans.back().schedule == Schedule::Records && plans.back().suits == Suits::Always) return;
    if (choice == Choice::All && plans.empty() && tiling.points() == 1) {
        if (contains_open_loop(stage.body)) plan_staged();
        plan_swept();
    }
    if (abreast && plans.empty() &&
        (contains_open_loop(stage.body) || !Pattern(stage.axes, stage.body).holds_all(tiling)))
        add_abreast(*abreast);
    const bool dense_is_served =
        !plans.empty() && plans[0].schedule != Schedule::Points && plans[0].suits == Suits::Always;
    if (choice == Choice::All && plans.empty()) {
        plan_channels();
        plan_ragged(tiling);
    }
    Plan& plan = add(Schedule::Points);
    plan.narrow = narrow;
    plan.tiling = tiling;
    // A group's registers are freed only when its slowest thread ends, which at an edge is late.
    if (!turned && !tiling.is_slight) plan.group = knob(knobs, "group", default_group / 2);
    if (tiling.points() * tiling.repeats == 1) plan.loops = turns_of_loops(false);
    plan.has_twin = tiling.wants_twin && tiling.points() > 1 && !dense_is_served && choice != Choice::Spread &&
                    (choice != Choice::Fast || !divides());
    if (choice == Choice::All && !plan.loops.empty() && plans[0].schedule != Schedule::Swept && !stage.axes.empty())
        plan_few_threads();
    if (narrow && choice != Choice::Fast) add_general();
}

} // namespace kgenc::gpu
