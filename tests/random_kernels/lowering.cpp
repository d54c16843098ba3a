#include "tests/random_kernels/lowering.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/validate.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/legalise.hpp"
#include "codegen/passes/narrow.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/simplify.hpp"
#include "codegen/passes/split_stages.hpp"
#include "codegen/passes/tile.hpp"
#include "runner/verify/random.hpp"

#include <algorithm>

namespace kgenc::fuzz {

using namespace ir;

namespace {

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
    }
    append(tiles.body, run_tile(tile, std::move(stage.body)));
    stage = std::move(tiles);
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
    step_each("serialise", [](Foreach& stage) { serialise(stage.body); });
    step_each("tile", [&](Foreach& stage) { tile_stage(stage, random); });
    step_each("guard_accesses", [](Foreach& stage) { guard_accesses(stage.body); });
    step_each("simplify", [](Foreach& stage) { simplify(stage.body); });
    step_each("narrow", [](Foreach& stage) { narrow(stage.body); });
    step_each("remove_dead_code", [](Foreach& stage) { remove_dead_code(stage.body); });
    step("legalise", [&](Block& host) {
        FaultSites sites;
        FunctionMap done;
        guard_accesses(host);
        Legaliser({"record_fault"}, fault, sites).run(host, kernel.name);
        pass_captures(host, done);
    });
}

} // namespace kgenc::fuzz
