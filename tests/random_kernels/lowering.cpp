#include "tests/random_kernels/lowering.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/validate.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/gather_combines.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/hoist.hpp"
#include "codegen/passes/inline_calls.hpp"
#include "codegen/passes/legalise.hpp"
#include "codegen/passes/narrow.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/simplify.hpp"
#include "codegen/passes/split_stages.hpp"
#include "codegen/passes/tabulate.hpp"
#include "codegen/passes/tile.hpp"
#include "codegen/passes/tile_loops.hpp"
#include "codegen/passes/unroll.hpp"
#include "runner/verify/random.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::fuzz {

using namespace ir;

namespace {

constexpr int64_t costliest_inlined = 200, longest_unrolled = 4;

void split_some_stages(Block& host, Random& random) {
    Block out;
    for (Stmt& stmt : host) {
        const auto* stage = stmt.as<Foreach>();
        if (stage && !stage->axes.empty() && random.below(2) == 0) {
            append(out, split_stage(*stage));
            continue;
        }
        if (!stage)
            for (Block* inner : blocks_of(stmt)) split_some_stages(*inner, random);
        out.push_back(std::move(stmt));
    }
    host = std::move(out);
}

/// Makes each tile a point of the stage.
void tile_stage(Foreach& stage, Random& random) {
    Foreach tiles;
    std::vector<TileAxis> tile;
    for (const Axis& axis : stage.axes) {
        const bool is_last = &axis == &stage.axes.back();
        const int64_t size = random.one_of(is_last ? std::array{1, 2, 4, 4, 8, 16} : std::array{1, 1, 1, 2, 3, 4});
        const int64_t shift = random.below(4) == 0 ? random.below(size) : 0;
        const Expr count = select(less(axis.begin, axis.end), divide_up(axis.end - axis.begin + shift, size), index(0));
        tiles.axes.push_back({local("tile", Type::I64), index(0), count});
        const Expr origin = declare(tiles.body, "origin", axis.begin + tiles.axes.back().index * size - shift);
        tile.push_back({axis, size, origin, shift != 0});
        tile.back().is_on_grid = shift == 0 && is_constant(axis.begin, 0);
    }
    append(tiles.body, run_tile(tile, std::move(stage.body), {.is_whole_work = true}));
    stage = std::move(tiles);
}

void tile_loops(Foreach& stage, Random& random) {
    const VarSet written = written_variables(stage.body);
    rewrite_stmts(stage.body, [&](Stmt stmt, Block& out) {
        if (can_tile_loop(stmt) && !trip_count(axes_of(stmt)) && random.below(2) == 0)
            append(out, tile_loop(*stmt.as<For>(), random.one_of(std::array{2, 4, 8, 16}), written));
        else
            out.push_back(std::move(stmt));
    });
}

VarSet unstable_in(const Foreach& stage, const Kernel& kernel) {
    return with_aliases(buffers_among(written_variables(stage.body)), kernel);
}

/// Makes the last axis a loop in each point, and hoists from that.
void hoist_from_row(Foreach& stage, const Kernel& kernel) {
    if (stage.axes.empty()) return;
    const Axis row = stage.axes.back();
    if (touches_buffers(row.begin) || touches_buffers(row.end)) return;
    const VarSet unstable = unstable_in(stage, kernel);
    Block loop = loop_over({&row, 1}, std::exchange(stage.body, {}));
    hoist_from_points(loop, {row.index}, unstable);
    append_if(stage.body, less(row.begin, row.end), std::move(loop));
    stage.axes.pop_back();
}

} // namespace

void lower_in_steps(const Kernel& original, uint64_t seed, PassObserver observer) {
    Random random(seed, 4);
    Kernel kernel = prepare({{original}}, observer).kernels[0];
    const Var fault({.name = "fault", .type = Type::U32, .storage = Storage::Buffer, .dimensions = {index(1)}});
    kernel.temps.push_back(fault);
    const auto step = [&](std::string_view name, Callback<void(Block&)> pass) {
        pass(kernel.body);
        validate(kernel, name);
        observer(kernel, name);
    };
    const auto step_each = [&](std::string_view name, Callback<void(Foreach&)> pass) {
        step(name, [&](Block& host) { for_each_stage(host, [&](Stmt& stage) { pass(*stage.as<Foreach>()); }); });
    };

    step("split_stage", [&](Block& host) { split_some_stages(host, random); });
    if (random.below(2) == 0) step_each("gather_combines", [](Foreach& stage) { gather_combines(stage); });
    step_each("serialise", [](Foreach& stage) { serialise(stage.body); });
    // A target either shares out tiles, or works on the loops of each point.
    const bool tiles = random.below(3) != 0;
    if (tiles) {
        step_each("tile", [&](Foreach& stage) { tile_stage(stage, random); });
        step_each("tile_loop", [&](Foreach& stage) { tile_loops(stage, random); });
    } else {
        step_each("inline_calls", [](Foreach& stage) { inline_calls(stage.body, costliest_inlined); });
        step_each("tabulate", [&](Foreach& stage) {
            tabulate(stage.body, indices_of(stage.axes), unstable_in(stage, kernel), nullptr);
        });
    }
    step_each("guard_accesses", [](Foreach& stage) { guard_accesses(stage.body); });
    if (!tiles) step_each("unroll", [](Foreach& stage) { unroll_short_loops(stage.body, longest_unrolled); });
    step_each("simplify", [](Foreach& stage) { simplify(stage.body); });
    if (!tiles) step_each("hoist", [&](Foreach& stage) { hoist_from_row(stage, kernel); });
    step_each("narrow", [](Foreach& stage) { narrow(stage.body); });
    step_each("remove_dead_code", [](Foreach& stage) { remove_dead_code(stage.body); });
    step("legalise", [&](Block& host) {
        FaultSites sites;
        FunctionMap done;
        guard_accesses(host);
        Legaliser([](std::string_view name) { return name == "record_fault"; }, fault, sites).run(host, kernel.name);
        pass_captures(host, done);
    });
}

} // namespace kgenc::fuzz
