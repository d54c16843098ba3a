#include "runner/verify/sample.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/traverse.hpp"
#include "runner/sizes.hpp"
#include "runner/verify/cases.hpp"
#include "runner/verify/random.hpp"

#include <algorithm>
#include <cmath>

namespace kgenc {
namespace {

constexpr int64_t affordable_steps = 30'000'000;
constexpr double affordable_elements = 1 << 20;

bool ran_out(const Reference& reference) {
    return reference.failure && reference.failure->kind == Failure::Kind::OutOfSteps;
}

/// Whether each point of a stage gives final results, whichever others run.
bool can_be_sampled(ir::Statements body, size_t position) {
    const ir::Stmt& stage = body[position];
    const auto combines = [](const ir::Stmt& stmt) {
        return stmt.is<ir::Store>() && stmt.as<ir::Store>()->combine != ir::Combine::None;
    };
    if (!stage.is<ir::Foreach>() || ir::contains_stmt(ir::only(stage), combines)) return false;
    const ir::VarSet written = ir::written_variables(ir::only(stage));
    const ir::VarSet elsewhere = ir::written_variables(body.first(position));
    const ir::VarSet later = ir::free_variables(body.subspan(position + 1));
    // An earlier stage's writes would pass for results at the points that are left out.
    return std::ranges::none_of(
        written, [&](const ir::Var& variable) { return elsewhere.contains(variable) || later.contains(variable); });
}

/// Both ends of a range, where borders and tails lie, and some of the middle.
std::vector<ir::Scalar> some_indices(int64_t begin, int64_t end, int64_t count, Random& random) {
    std::set<int64_t> chosen;
    for (int64_t k = 0; k < std::max<int64_t>(count / 4, 1); k++) chosen.insert({begin + k, end - 1 - k});
    while (std::ssize(chosen) < count) chosen.insert(begin + random.below(end - begin));
    std::vector<ir::Scalar> values;
    values.reserve(chosen.size());
    for (const int64_t index : chosen) values.push_back(ir::from_integer(index, ir::Type::I64));
    return values;
}

/// Makes the axes run over tables of chosen indices, about `points` in all. False if none is long enough for that.
bool thin_out(ir::Stmt& stage, const Values& values, double points) {
    struct Range {
        size_t axis;
        int64_t begin, end;
    };
    std::vector<Range> ranges;
    for (size_t k = 0; const ir::Axis& axis : ir::axes_of(stage)) {
        const auto begin = value_of(axis.begin, values), end = value_of(axis.end, values);
        if (begin && end && axis.index->type == ir::Type::I64) ranges.push_back({k, *begin, *end});
        k++;
    }
    // Short axes go first, so that the long ones get the points that they leave.
    std::ranges::sort(ranges, {}, [](const Range& range) { return range.end - range.begin; });
    Random random(0);
    ir::Substitution chosen;
    for (size_t left = ranges.size(); const Range& range : ranges) {
        const int64_t length = range.end - range.begin;
        const int64_t count = std::max<int64_t>(2, std::llround(std::pow(points, 1.0 / static_cast<double>(left--))));
        points /= static_cast<double>(std::clamp<int64_t>(length, 1, count));
        if (length <= count) continue;
        ir::Axis& axis = stage.as<ir::Foreach>()->axes[range.axis];
        const ir::Var table({.name = "sample",
                             .type = ir::Type::I64,
                             .storage = ir::Storage::Table,
                             .extents = {count},
                             .values = some_indices(range.begin, range.end, count, random)});
        const ir::Var position = ir::local("position", ir::Type::I64);
        chosen[axis.index] = ir::load(table, {ir::load(position)});
        axis = {position, ir::index(0), ir::index(count)};
    }
    ir::Block block{std::move(stage)};
    ir::substitute(block, chosen);
    stage = std::move(block[0]);
    return !chosen.empty();
}

std::optional<ir::Kernel> sampled(const Problem& problem, double points) {
    ir::Kernel kernel = *problem.kernel;
    bool thinned = false;
    for (size_t position = 0; position < kernel.body.size(); position++)
        if (can_be_sampled(problem.kernel->body, position))
            thinned |= thin_out(kernel.body[position], problem.values, points);
    return thinned ? std::optional(std::move(kernel)) : std::nullopt;
}

/// Tries ever more points on scratch outputs, until they take a noticeable part of the budget.
double affordable_points(const Problem& problem) {
    constexpr double most = 32768, growth = 8;
    Problem probe = problem.with_own_outputs(true);
    double points = 1;
    for (; points < most; points *= growth) {
        const std::optional<ir::Kernel> kernel = sampled(problem, points * growth);
        if (!kernel) break;
        probe.kernel = &*kernel;
        if (interpret(probe, {.step_limit = affordable_steps / 8})) break;
    }
    return points;
}

} // namespace

std::optional<Reference> affordable_reference(const Problem& problem) {
    if (largest_buffer(*problem.kernel, problem.values) <= affordable_elements)
        if (Reference whole = make_reference(problem, affordable_steps); !ran_out(whole)) return whole;
    if (const auto kernel = sampled(problem, affordable_points(problem)))
        if (Reference sample = make_reference(problem, affordable_steps, &*kernel); !ran_out(sample)) return sample;
    return std::nullopt;
}

} // namespace kgenc
