#include "codegen/check/statements.hpp"

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind malformed_reduction{"malformed-reduction"};

/// A reduction whose ranges and value are checked, but whose type may still be open.
struct Pending {
    std::string name;
    Location location;
    std::vector<Axis> axes;
    Block body;
    Value value;
    Symbol function; ///< of a fold
    Value identity;  ///< likewise
};

/// Makes the statement step by step.
class ReductionBuilder {
public:
    ReductionBuilder(Context& cx, const Pending& pending)
        : cx(cx), location(pending.location), reduction{.axes = pending.axes, .body = pending.body} {}

    /// Gives the total and the term. `term` is called in the body.
    std::pair<Value, Value> accumulate(const std::string& name, const Value& identity, Callback<Value()> term,
                                       Combine kind = Combine::None) {
        const Setting body(cx.block, &reduction.body);
        const Value value = term();
        const Accumulator& accumulator = reduction.accumulators.emplace_back(
            Accumulator{local(name, value.type(), value.extents),
                        local(name == "position" ? "at" : "term", value.type(), value.extents), kind});
        initialise(cx, accumulator.term, value);
        const Setting start(cx.block, &reduction.start);
        initialise(cx, accumulator.total, identity);
        cx.temporaries.insert(accumulator.total);
        return {value_of(accumulator.total, location), value_of(accumulator.term, location)};
    }

    void finish(Callback<void()> combine) {
        reduction.combine = cx.collect(combine);
        cx.emit({std::move(reduction), location});
    }

private:
    Context& cx;
    Location location;
    Reduction reduction;
};

Value reduce_numbers(Context& cx, const Pending& pending, Combine kind, Type type) {
    const Type wide = is_integer(type) ? type : computing_type(type);
    ReductionBuilder builder(cx, pending);
    const auto [total, term] = builder.accumulate(
        kind == Combine::Sum   ? "total"
        : kind == Combine::Min ? "least"
                               : "most",
        {identity_of(kind, wide)}, [&] { return coerce(cx, coerce(cx, pending.value, type), wide); }, kind);
    const Value next = total.with(combined(kind, total.expr, term.expr));
    builder.finish([&, &target = total] { store(cx, target, next); });
    if (type == Type::Bool && kind == Combine::Max) return total.with(less(0, total.expr));
    return total.with(cast(type, total.expr));
}

Value reduce_conditions(Context& cx, const Pending& pending) {
    const bool all = pending.name == "all";
    ReductionBuilder builder(cx, pending);
    const auto [total, term] =
        builder.accumulate(all ? "all_hold" : "found", {boolean(all)}, [&] { return as_condition(cx, pending.value); });
    const Value next = total.with(binary(all ? Op::And : Op::Or, total.expr, term.expr));
    builder.finish([&, &target = total] { store(cx, target, next); });
    return total;
}

/// Whether a term displaces the best so far: a NaN wins, and then the earlier position.
Expr displaces(Op better, const Expr& term, const Expr& best, const Expr& earlier) {
    if (!is_float(term->type)) return either(binary(better, term, best), both(equal(term, best), earlier));
    const Expr is_no_better = binary(better == Op::Greater ? Op::LessEqual : Op::GreaterEqual, term, best);
    const Expr ties = either(equal(term, best), both(unary(Op::IsNan, term), unary(Op::IsNan, best)));
    return either(both(unary(Op::Not, is_no_better), equal(best, best)), both(ties, earlier));
}

/// The position starts at the range's first, which is the answer if every term equals the identity.
Value reduce_to_position(Context& cx, Pending pending) {
    Axis& axis = pending.axes[0];
    for (Expr* bound : {&axis.begin, &axis.end})
        if (reads_memory(*bound)) *bound = copy_of(cx, bound == &axis.end ? "end" : "begin", {*bound}).expr;
    {
        const Setting body(cx.block, &pending.body);
        const Value typed = settle(cx, pending.value);
        pending.value = coerce(cx, typed, computing_type(typed.type()));
    }
    const bool greatest = pending.name == "argmax";
    ReductionBuilder builder(cx, pending);
    const auto best =
        builder.accumulate("best", {identity_of(greatest ? Combine::Max : Combine::Min, pending.value.type())},
                           [&] { return pending.value; });
    const auto position =
        builder.accumulate("position", {axis.begin}, [&] { return pending.value.with(load(axis.index)); });
    builder.finish([&] {
        const Expr earlier = less(position.second.expr, position.first.expr);
        const Expr test = displaces(greatest ? Op::Greater : Op::Less, best.second.expr, best.first.expr, earlier);
        const Expr better = copy_of(cx, "better", pending.value.with(test)).expr;
        for (const auto& [total, term] : {best, position})
            store(cx, total, total.with(select(better, term.expr, total.expr)));
    });
    cx.ranges.assume(position.first.expr->variable, cx.ranges.of(load(axis.index)));
    cx.indices.insert(position.first.expr->variable);
    return position.first.with(select(less(axis.begin, axis.end), position.first.expr, index(-1)));
}

Value fold_as(Context& cx, const Pending& pending, Type type) {
    Value identity = convert_implicitly(cx, pending.identity, type);
    if (!identity.is_list()) identity = evaluated(cx, "identity", identity);
    const Extents extents = common_extents({identity, pending.value}, pending.location);
    ReductionBuilder builder(cx, pending);
    const auto parts = builder.accumulate("total", identity, [&] {
        const Value term = flatten(cx, convert_implicitly(cx, pending.value, type));
        return Value{term.expr, extents, term.location};
    });
    builder.finish([&] {
        const Location at = pending.location;
        const Symbol& function = pending.function;
        const std::optional<Value> next =
            function.routine == nullptr
                ? apply_builtin(cx, function.builtin, {parts.first, parts.second}, at)
                : call_function(cx, *function.routine,
                                {{.value = parts.first, .location = at}, {.value = parts.second, .location = at}}, at);
        store(cx, parts.first, convert_implicitly(cx, *next, type));
    });
    return parts.first;
}

Value fold(Context& cx, const Pending& pending) {
    const syntax::Routine* routine = pending.function.routine;
    if (routine != nullptr && routine->result.text != "auto") {
        Type type = Type::Void;
        in_frame(cx, {}, {}, [&] { type = resolve_type(cx, routine->result); });
        return fold_as(cx, pending, type);
    }
    // The function's result is not known yet, so the type cannot stay open.
    return settle(cx, with_common_type({pending.identity, pending.value}, Narrow::Widens, pending.location,
                                       [&](Type type) { return fold_as(cx, pending, type); }));
}

Value finish(Context& cx, Pending pending) {
    const std::string& name = pending.name;
    if (name == "fold") return fold(cx, pending);
    if (name == "any" || name == "all") return reduce_conditions(cx, pending);
    if (name.starts_with("arg")) return reduce_to_position(cx, std::move(pending));
    const Combine kind = name == "sum" ? Combine::Sum : name == "min" ? Combine::Min : Combine::Max;
    return with_common_type({pending.value}, kind == Combine::Sum ? Narrow::Widens : Narrow::Kept, pending.location,
                            [&cx, pending, kind](Type type) { return reduce_numbers(cx, pending, kind, type); });
}

/// A later range that needs statements starts an inner reduction.
Value reduce(Context& cx, const Axis& first, BindingList rest, const syntax::Expr& value, const Pending& common) {
    Pending pending = common;
    pending.axes = {first};
    pending.body = cx.collect([&] {
        const Setting depth(cx.frame->depth, cx.frame->depth + 1);
        const Setting inside(cx.frame->in_reduction, true);
        const auto inner = bind_plain_axes(cx, rest, pending.axes);
        pending.value = inner ? reduce(cx, *inner, rest, value, common) : check_expr(cx, value);
    });
    return finish(cx, std::move(pending));
}

void check_fold_function(const Symbol& function, Location location) {
    const syntax::Routine* routine = function.routine;
    bool suits =
        routine != nullptr
            ? routine->parameters.size() == 2 && routine->result.text != "void" && !takes_buffer(*routine)
            : function.builtin == "min" || function.builtin == "max" || find_math_function(function.builtin) != nullptr;
    if (routine != nullptr)
        for (const syntax::Declarator& parameter : routine->parameters)
            suits &= direction_of(parameter) == Direction::In;
    if (!suits) fail(malformed_reduction, location, "'fold' needs a function that takes two values and returns one");
}

} // namespace

bool is_reduction(std::string_view name) {
    return name == "sum" || name == "min" || name == "max" || name == "any" || name == "all" || name == "argmin" ||
           name == "argmax" || name == "fold";
}

Value check_reduction(Context& cx, const syntax::Expr& call) {
    const std::string& name = call.text;
    if (!is_reduction(name))
        fail(malformed_reduction, call.focus,
             fmt::format("'{}' takes no range; the reductions are sum, min, max, any, all, argmin, argmax and fold",
                         name));
    const bool is_fold = name == "fold";
    if (call.bindings.empty() || call.operands.size() != (is_fold ? 3 : 1))
        fail(malformed_reduction, call.location,
             fmt::format("write {}({}i : range, value)", name, is_fold ? "function, identity, " : ""));
    if (name.starts_with("arg") && call.bindings.size() > 1)
        fail(malformed_reduction, call.bindings[1].index.location, fmt::format("'{}' takes one range", name));
    Pending common{.name = name, .location = call.location};
    if (is_fold) {
        common.function = resolve_function(cx, call.operands[0]);
        check_fold_function(common.function, call.operands[0].location);
        common.identity = check_expr(cx, call.operands[1]);
        if (common.identity.resolve) common.identity = settle(cx, common.identity);
    }
    limit_axes(call.bindings);
    Value result;
    in_scope(cx, [&] {
        result = reduce(cx, bind_axis(cx, call.bindings[0]), BindingList(call.bindings).subspan(1),
                        call.operands.back(), common);
    });
    return result;
}

} // namespace kgenc::checker
