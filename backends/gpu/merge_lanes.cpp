#include "backends/gpu/merge_lanes.hpp"

#include "backends/gpu/launch.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

constexpr std::string_view team_routine = "team_";

Expr shuffled(const Expr& value, const Var& mask) {
    return make({.op = Op::Shuffle, .type = value->type, .operands = {value, load(mask)}});
}

Block merge_by_shuffles(const Reduction& reduction, const Expr& lanes, const Expr& gap) {
    const Var mask = local("mask", Type::U32);
    Block step;
    Renaming others;
    // Other combinations may depend on the order of their operands in the last bit or the sign of a zero.
    const bool is_symmetric =
        std::all_of(reduction.accumulators.begin(), reduction.accumulators.end(), [](const Accumulator& each) {
            return each.kind == Combine::Sum || (each.kind != Combine::None && !is_float(each.total->type));
        });
    const Expr is_upper = unequal(binary(Op::BitAnd, cast(Type::U32, thread_word(Op::ThreadIndex)), load(mask)), 0);
    for (const Accumulator& accumulator : is_symmetric ? std::span<const Accumulator>() : reduction.accumulators) {
        const Var& total = accumulator.total;
        const Var upper = others[total] = local(total->name + "_upper", total->type, total->extents);
        step.emplace_back(Declare{.variable = upper, .zeroed = false});
        append(step, for_each_element(total, [&](const std::vector<Expr>& at) {
                   Block swap;
                   const Expr own = load(total, at), other = declare(swap, "other", shuffled(own, mask));
                   swap.emplace_back(Store{load(upper, at), select(is_upper, own, other)});
                   swap.emplace_back(Store{own, select(is_upper, other, own)});
                   return swap;
               }));
    }
    append(step, merge_totals(reduction, [&](const Expr& total) {
               return is_symmetric ? shuffled(total, mask) : load(others.at(total->variable), total->operands);
           }));
    step.emplace_back(Store{load(mask), mask * 2});
    return {Declare{mask, cast(Type::U32, gap)}, While{less(mask, cast(Type::U32, lanes * gap)), std::move(step)}};
}

} // namespace

Block merge_lanes(const Reduction& reduction, const Expr& lanes, const Expr& gap) {
    // A dialect has quicker ways for plain totals of whole words.
    const auto is_plain = [](const Accumulator& each) {
        return each.kind != Combine::None && bytes_of(each.total->type) >= 4;
    };
    if (!is_constant(gap, 1) || !std::ranges::all_of(reduction.accumulators, is_plain))
        return merge_by_shuffles(reduction, lanes, gap);
    Block out;
    for (const Accumulator& each : reduction.accumulators) {
        const Type type = each.total->type;
        const std::string name = std::string(team_routine) + (each.kind == Combine::Sum   ? "add"
                                                              : each.kind == Combine::Min ? "min"
                                                                                          : "max");
        append(out, for_each_element(each.total, [&](const std::vector<Expr>& at) {
                   const Expr own = load(each.total, at);
                   return Block{Store{own, routine(name, type, type, {own, cast(Type::U32, lanes)})}};
               }));
    }
    return out;
}

void lower_shuffles(Block& device, int64_t group) {
    // Values pass through this where a device has no shuffles.
    const Var exchange({.name = "exchange", .type = Type::U32, .storage = Storage::Shared, .extents = {group}});
    rewrite_exprs(device, {Op::Intrinsic, Op::Shuffle}, [&](const Expr& expr) {
        if (expr->op == Op::Intrinsic && expr->text.starts_with(team_routine)) {
            Operands operands = expr->operands;
            operands.push_back(reference(exchange));
            return with_operands(expr, std::move(operands));
        }
        if (expr->op != Op::Shuffle) return expr;
        // Every type travels as 32-bit words.
        const auto word = [&](const Expr& bits) {
            return intrinsic("shuffle", Type::U32, {cast(Type::U32, bits), expr->operands[1], reference(exchange)});
        };
        const Expr& value = expr->operands[0];
        if (value->type == Type::Bool) return cast(Type::Bool, word(value));
        const Type type = integer_type(bytes_of(value->type), false);
        const Expr bits = bitcast(type, value);
        if (type != Type::U64) return bitcast(value->type, cast(type, word(bits)));
        return bitcast(value->type, intrinsic("shuffle_wide", type, {bits, expr->operands[1], reference(exchange)}));
    });
    bool is_used = false;
    visit_exprs(device, Op::Reference, [&](const Expr& expr) { is_used = is_used || expr->variable == exchange; });
    if (is_used) device.insert(device.begin(), Declare{exchange});
}

} // namespace kgenc::gpu
