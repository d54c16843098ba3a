#include "backends/cpu/tallies.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/split.hpp"
#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// As the support's routine has them.
constexpr int64_t byte_values = 256, tally_ways = 4;
/// Where each row has counts of its own, a shorter one does not make up for them.
constexpr int64_t least_tallied_row = 2048;

Block with_byte(Block body, const Expr& byte, const Expr& value) {
    rewrite_exprs(body, [&](const Expr& expr) { return same(expr, byte) ? value : expr; });
    return body;
}

/// A constant in the byte's place could fold other uses away.
VarSet used_beside(const Block& body, const Expr& byte) {
    return free_variables(with_byte(body, byte, load(local("byte", byte->type))));
}

} // namespace

Expr tallied_byte(const Foreach& stage) {
    if (stage.axes.empty() || stage.body.empty() || has_ranges(stage.body) || jumps_out(stage.body)) return {};
    const auto does_more = [](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        return store && is_buffer(store->target->variable) &&
               (store->combine != Combine::Sum || !is_integer(store->target->type));
    };
    const VarSet written = buffers_among(written_variables(stage.body));
    if (written.empty() || contains_stmt(stage.body, does_more)) return {};
    const Var& row = stage.axes.back().index;
    const auto is_byte = [&](const Expr& access) {
        const Var& buffer = access->variable;
        if (!is_buffer(buffer) || access->op != Op::Load || access->operands.empty()) return false;
        return is_integer(access->type) && bytes_of(access->type) == 1 && buffer->layout == Layout::Aos &&
               buffer->extents.empty() && !written.contains(buffer) && access->access.unproved == 0 &&
               scalar_of(access->operands.back()) == row &&
               std::all_of(access->operands.begin(), access->operands.end() - 1,
                           [&](const Expr& at) { return is_invariant(at, {row}); });
    };
    // What the first statement reads is read at every point, and its indices use no local.
    for (const Expr* root : expressions_of(stage.body[0]))
        if (Expr byte = find_certain(*root, is_byte))
            return used_beside(stage.body, byte).contains(row) ? Expr() : byte;
    return {};
}

Block tally_points(const Foreach& points, const Expr& byte, const Axis& tasks, Block& host) {
    const Var tallies = declare_buffer(
        host, {.name = "tallies", .type = Type::U64, .extents = {tally_ways * byte_values}, .dimensions = {tasks.end}});
    const auto tally = [&](const Expr& at) { return load(tallies, {load(tasks.index), at}); };
    const Var place = local("place", Type::I64), value = local("value", Type::I64);
    Block out{
        Foreach{{{place, index(0), index(tallies->elements())}}, {Store{tally(load(place)), number(Type::U64, 0)}}}};

    const Axis& row = points.axes.back();
    const Expr count_row = intrinsic("tally_bytes", Type::Void,
                                     {unary(Op::Address, substitute(byte, {{row.index, row.begin}})),
                                      row.end - row.begin, unary(Op::Address, tally(index(0)))});
    const std::span<const Axis> outer = std::span(points.axes).first(points.axes.size() - 1);
    const bool by_rows = intersect(used_beside(points.body, byte), indices_of(outer));
    append(out, loop_over(by_rows ? outer.first(0) : outer, {If{less(row.begin, row.end), {Evaluate{count_row}}}}));

    Expr sum = tally(load(value));
    for (int64_t way = 1; way < tally_ways; way++) sum = sum + tally(value + way * byte_values);
    Block each;
    const Expr times = declare(each, "times", sum);
    Block body = with_byte(points.body, byte, cast(byte->type, load(value)));
    rewrite_stmts(body, [&](Stmt stmt, Block& block) {
        if (auto* store = stmt.as<Store>(); store && store->combine == Combine::Sum)
            store->value = cast(store->value->type, binary(Op::Multiply, cast(Type::U64, store->value), times));
        block.push_back(std::move(stmt));
    });
    each.emplace_back(If{unequal(times, 0), std::move(body)});
    out.emplace_back(For{{value, index(0), index(byte_values)}, std::move(each)});
    if (!by_rows) return out;
    Block either_way;
    append_if(either_way, at_least(row.end - row.begin, least_tallied_row), std::move(out),
              clone({For{row, points.body}}));
    return loop_over(outer, std::move(either_way));
}

} // namespace kgenc::cpu
