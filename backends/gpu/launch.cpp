#include "backends/gpu/launch.hpp"

#include "backends/c/launcher.hpp"
#include "backends/gpu/divisions.hpp"
#include "backends/gpu/driver_faults.hpp"
#include "backends/gpu/merge_lanes.hpp"
#include "backends/gpu/word_locals.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"

#include "codegen/passes/closure.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/narrow.hpp"

#include "codegen/passes/simplify.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

constexpr int64_t narrow_limit = int64_t{1} << 30;
/// Room for the last group's spare threads, and the last tile's spare points.
constexpr int64_t overshoot = 1 << 16;
/// With these, a launch has fewer than 2^32 threads, which is all that some devices can count.
constexpr int64_t most_groups = 1 << 22;

/// Given that the `counts` are narrow. One that the `host` works out from others, such as a quotient, may be smaller.
Ranges narrow_ranges(const VarSet& counts, Statements host) {
    Ranges ranges;
    for (const Var& count : counts) ranges.assume(count, {0, narrow_limit - 1});
    for (const Stmt& stmt : host) {
        const Declare& size = *stmt.as<Declare>();
        if (counts.contains(size.variable))
            ranges.assume(size.variable, {0, std::clamp<Wide>(ranges.of(size.value).high, 0, narrow_limit - 1)});
    }
    return ranges;
}

} // namespace

Expr thread_word(Op op) { return cast(Type::I64, make({.op = op, .type = Type::U32})); }

Expr known_small(const Expr& count) { return cast(Type::I64, cast(Type::U16, count)); }

Expr device_threads() { return c::handle_call("device_threads", Type::I64); }

Expr bits_to_count(const Expr& count) { return intrinsic("bits_to_count", Type::I64, {count}); }

LaunchWriter::LaunchWriter(const Plan& plan, std::string name, FlatBuffers& buffers, bool is_twin)
    : plan(plan), is_twin(is_twin), name(std::move(name)), buffers(buffers) {}

Expr LaunchWriter::size(std::string wanted, const Expr& value) {
    const Var known = scalar_of(value);
    if (constant_value(value) || (known && known->storage == Storage::Size)) return value;
    for (const Stmt& stmt : host)
        if (same(stmt.as<Declare>()->value, value)) return load(stmt.as<Declare>()->variable);
    const Var variable({.name = std::move(wanted), .type = Type::I64, .storage = Storage::Size});
    host.emplace_back(Declare{variable, value});
    return load(variable);
}

Expr LaunchWriter::count(std::string wanted, const Expr& value) {
    Expr result = size(wanted, value);
    if (constant_value(result) >= narrow_limit) {
        result = load(Var({.name = std::move(wanted), .type = Type::I64, .storage = Storage::Size}));
        host.emplace_back(Declare{result->variable, value});
    }
    if (result->variable) counts.insert(result->variable);
    return result;
}

Expr LaunchWriter::counted(Block& device, std::string wanted, const Expr& value) const {
    const Var variable(
        {.name = std::move(wanted), .type = Type::I64, .limit = plan.narrow ? narrow_limit + overshoot : 0});
    if (constant_value(value) || scalar_of(value)) return value;
    device.emplace_back(Declare{variable, value});
    return load(variable);
}

Var LaunchWriter::as_one_row(const Var& buffer) {
    Variable copy = *buffer;
    copy.dimensions = {index(largest_size)};
    copy.extents = {};
    Var row(std::move(copy));
    buffers.alias({{row, buffer}});
    return row;
}

Expr LaunchWriter::group_size() {
    if (!group) group = size("group_size", c::handle_call("group_size", Type::I64, {index(plan.group)}));
    return group;
}

Expr LaunchWriter::group_number() {
    if (plan.narrow) return thread_word(Op::GroupIndex);
    if (!first_group) first_group = Var({.name = "first_group", .type = Type::I64, .storage = Storage::Size});
    return first_group + thread_word(Op::GroupIndex);
}

Expr LaunchWriter::narrow_sizes(Block& device, Substitution& arguments) {
    VarSet sizes = free_variables(device);
    std::erase_if(sizes, [](const Var& variable) { return variable->storage != Storage::Size; });
    counts.insert(sizes.begin(), sizes.end());
    Ranges ranges = narrow_ranges(counts, host);
    Substitution copies;
    for (const Var& variable : sizes) {
        const auto limit = std::max<int64_t>(static_cast<int64_t>(ranges.of(load(variable)).high), 1);
        const Var copy({.name = variable->name, .type = Type::I32, .storage = Storage::Value, .limit = limit});
        copies[variable] = cast(Type::I64, load(copy));
        arguments[copy] = cast(Type::I32, load(variable));
    }
    substitute(device, copies);
    Expr bits;
    for (const Var& variable : counts) bits = bits ? exact(Op::BitOr, bits, variable) : load(variable);
    return bits ? intrinsic("is_narrow", Type::Bool, {bits}) : boolean(true);
}

Attempt LaunchWriter::finish(Block device, const Expr& groups, const Expr& threads) {
    Attempt attempt{.is_valid = boolean(true), .suits = boolean(true)};
    guard_accesses(device);
    buffers.flatten(device);
    simplify(device);
    remove_dead_code(device);
    Substitution arguments;
    if (plan.narrow) attempt.is_valid = narrow_sizes(device, arguments);
    for (auto promise = promises.begin(); promise != promises.end(); ++promise)
        if (std::none_of(promises.begin(), promise, [&](const Expr& earlier) { return same(earlier, *promise); }))
            attempt.is_valid = both(attempt.is_valid, *promise);
    narrow(device);
    simplify(device);
    remove_dead_code(device);
    hold_in_words(device, !plan.ranges.empty());
    avoid_driver_faults(device);
    divide_by_multiplying(device, arguments);
    const int64_t most_threads = plan.most_threads();
    lower_shuffles(device, most_threads);

    // Being compiled for the group that would fill a multiprocessor's registers is what limits a thread's.
    constexpr int64_t all_registers = 65536, four_warps = 128;
    const int64_t filling =
        plan.tiling.registers == 0 ? 0 : all_registers / plan.tiling.registers / four_warps * four_warps;
    Launch launch = outline(name, std::move(device), static_cast<int>(std::max(most_threads, filling)));
    for (Expr& argument : launch.arguments) argument = substitute(argument, arguments);
    launch.groups = groups;
    launch.group_size = threads;
    attempt.before = std::move(host);
    if (!first_group) {
        attempt.work.emplace_back(std::move(launch));
        return attempt;
    }
    const Expr all = named(attempt.work, "groups", groups);
    launch.groups = minimum(all - first_group, most_groups);
    attempt.work.emplace_back(For{{first_group, index(0), all}, {std::move(launch)}, index(most_groups)});
    return attempt;
}

} // namespace kgenc::gpu
