// Ranges, loops and foreach.
#include "codegen/check/limits.hpp"
#include "codegen/check/statements.hpp"
#include "codegen/passes/remove_returns.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind misplaced_foreach{"misplaced-foreach"};
constexpr DiagnosticKind too_many_axes{"too-many-axes"};

Block check_loop_body(Context& cx, const Body& body) {
    const Setting loop(cx.frame->in_loop, true);
    return check_body(cx, body);
}

/// Puts a copy of `prefix` before each jump of that kind which belongs to the loop around the block.
template <class Jump>
bool precede_jumps(Block& block, const Block& prefix) {
    bool found = false;
    Block changed;
    for (Stmt& stmt : block) {
        if (If* branch = stmt.as<If>()) {
            found |= precede_jumps<Jump>(branch->then, prefix);
            found |= precede_jumps<Jump>(branch->otherwise, prefix);
        } else if (stmt.is<Jump>()) {
            found = true;
            append(changed, clone(prefix));
        }
        changed.push_back(std::move(stmt));
    }
    block = std::move(changed);
    return found;
}

/// A loop's condition, with the statements that each evaluation of it needs.
struct Test {
    Block block;
    Expr condition = boolean(true);

    bool rules_out() const { return is_constant(condition, 0) && block.empty(); }
    Block leave_unless_true() const {
        Block statements = block;
        append_if(statements, negation(condition), {Break{}});
        return statements;
    }
};

Test check_test(Context& cx, const syntax::Stmt& loop) {
    Test test;
    if (!loop.operands.empty())
        test.block = cx.collect([&] { cx.attempt([&] { test.condition = check_condition(cx, loop.operands[0]); }); });
    return test;
}

/// `tail` runs after each turn, one that continues too.
void emit_while(Context& cx, const Test& test, Block body, Block tail) {
    precede_jumps<Continue>(body, tail);
    append(body, std::move(tail));
    if (test.block.empty()) return cx.emit(While{test.condition, std::move(body)});
    Block turn = test.leave_unless_true();
    append(turn, std::move(body));
    cx.emit(While{boolean(true), std::move(turn)});
}

Expr without_widening(const Expr& expr) {
    const bool widens = expr->op == Op::Cast && is_integer(expr->type) && is_integer(expr->operands[0]->type) &&
                        range_of(expr->operands[0]->type).fits(expr->type);
    return widens ? without_widening(expr->operands[0]) : expr;
}

bool is_increment(const Block& step, const Var& counter) {
    const Store* store = step.size() == 1 ? step[0].as<Store>() : nullptr;
    return store != nullptr && scalar_of(store->target) == counter &&
           same(store->value, binary(Op::Add, load(counter), number(counter->type, 1)));
}

/// The first value past `i < end` or `i <= end`, or null if that might not fit.
Expr counted_end(Context& cx, const Expr& condition) {
    const Expr& end = condition->operands[1];
    if (condition->op == Op::Less) return end;
    if (cx.ranges.of(end).high < range_of(end->type).high) return end + 1;
    return bytes_of(end->type) < 8 ? cast(Type::I64, end) + 1 : Expr();
}

/// `for (T i = a; i < b; i++)` as a For, whose bounds the prover can see.
std::optional<For> as_counted_loop(Context& cx, const Block& setup, const Test& test, const Block& step, Block& body) {
    const Declare* start = setup.size() == 1 ? setup[0].as<Declare>() : nullptr;
    const Expr& condition = test.condition;
    if (start == nullptr || !test.block.empty() || (condition->op != Op::Less && condition->op != Op::LessEqual))
        return {};
    const Var& counter = start->variable;
    if (!is_integer(counter->type) || bytes_of(counter->type) < 4 || !counter->extents.empty() ||
        scalar_of(without_widening(condition->operands[0])) != counter || !is_increment(step, counter))
        return {};
    VarSet written = written_variables(body);
    if (!written.insert(counter).second || mentions(condition->operands[1], written)) return {};
    const Expr end = counted_end(cx, condition);
    if (!end) return {};
    const Expr begin = start->value ? start->value : number(counter->type, 0);
    if (end->type == counter->type) return For{{counter, begin, end}, std::move(body)};
    // The bound is wider, so count in its type. A counter that would wrap could never reach it.
    const Var wide({.name = counter->name, .type = end->type, .location = counter->location});
    const Expr narrowed = cast(counter->type, load(wide));
    rewrite_exprs(body, [&](const Expr& expr) {
        if (scalar_of(expr) == counter) return narrowed;
        return expr->op == Op::Cast && expr->type == wide->type && same(expr->operands[0], narrowed) ? load(wide)
                                                                                                     : expr;
    });
    return For{{wide, cast(end->type, begin), end}, std::move(body)};
}

/// The loops over the bindings from `first` on. `stop` is set by a `break`, which leaves them all; it is null if there
/// is none.
void emit_range_loops(Context& cx, const syntax::Stmt& stmt, size_t first, Var& stop) {
    const Axis axis = bind_axis(cx, stmt.bindings[first]);
    Block body;
    if (first + 1 < stmt.bindings.size()) {
        body = cx.collect([&] { emit_range_loops(cx, stmt, first + 1, stop); });
        if (stop) body.emplace_back(If{load(stop), {Break{}}});
    } else if (is_constant(at_least(axis.begin, axis.end), 1)) {
        return check_names(cx, stmt.body);
    } else {
        body = check_loop_body(cx, stmt.body);
        const Var flag = local("stop", Type::Bool);
        if (first > 0 && precede_jumps<Break>(body, {Store{load(flag), boolean(true)}})) stop = flag;
    }
    if (first == 0 && stop) cx.emit(Declare{stop, boolean(false)});
    cx.emit(For{axis, std::move(body)});
}

/// A later range that needs statements starts an inner foreach.
void emit_foreach(Context& cx, const Axis& first, BindingList rest, const Body& statements) {
    std::vector<Axis> axes{first};
    Block body = check_point(cx, [&] {
        if (const auto inner = bind_plain_axes(cx, rest, axes))
            emit_foreach(cx, *inner, rest, statements);
        else
            in_scope(cx, [&] { check_statements(cx, statements); });
    });
    cx.emit(Foreach{std::move(axes), std::move(body)});
}

} // namespace

Axis bind_axis(Context& cx, const syntax::Binding& binding) {
    const auto bound = [&](const syntax::Expr& expr) {
        return fold_if_constant(cx, [&] { return as_index(cx, check_expr(cx, expr), "the end of a range"); });
    };
    const Var variable({.name = binding.index.text, .type = Type::I64, .location = binding.index.location});
    Axis axis{variable, binding.begin ? bound(*binding.begin) : index(0), bound(binding.end)};
    cx.frame->indices.push_back({binding.begin ? "" : spelling_of(cx, binding.end), variable});
    const Wide least = cx.ranges.of(axis.begin).low;
    cx.ranges.assume(variable, {least, std::max(least, cx.ranges.of(axis.end).high - 1)});
    cx.indices.insert(variable);
    declare_symbol(cx, {.kind = Symbol::Kind::Variable,
                        .name = binding.index,
                        .variable = variable,
                        .read_only = "the index of a range"});
    return axis;
}

std::optional<Axis> bind_plain_axes(Context& cx, BindingList& rest, std::vector<Axis>& axes) {
    const size_t emitted = cx.block->size();
    while (!rest.empty()) {
        Axis axis = bind_axis(cx, rest.front());
        rest = rest.subspan(1);
        if (cx.block->size() != emitted) return axis;
        axes.push_back(std::move(axis));
    }
    return {};
}

void limit_axes(const std::vector<syntax::Binding>& bindings) {
    if (bindings.size() > limits::axes)
        fail(too_many_axes, bindings[limits::axes].index.location,
             fmt::format("a loop or reduction has at most {} ranges", limits::axes));
}

void check_while(Context& cx, const syntax::Stmt& stmt) {
    const Test test = check_test(cx, stmt);
    if (stmt.kind == syntax::Stmt::Kind::DoWhile)
        return emit_while(cx, {}, check_loop_body(cx, stmt.body), test.leave_unless_true());
    if (test.rules_out()) return check_names(cx, stmt.body);
    emit_while(cx, test, check_loop_body(cx, stmt.body), {});
}

void check_c_for(Context& cx, const syntax::Stmt& stmt) {
    in_scope(cx, [&] {
        Block setup = cx.collect([&] { check_statements(cx, stmt.setup); });
        const Setting changing(cx.frame->changing, names_passed_out(cx, stmt));
        const Test test = check_test(cx, stmt);
        if (test.rules_out()) {
            check_names(cx, stmt.body);
            check_names(cx, stmt.step);
            return append(*cx.block, std::move(setup));
        }
        Block body = check_loop_body(cx, stmt.body), step = check_body(cx, stmt.step);
        if (auto counted = as_counted_loop(cx, setup, test, step, body)) return cx.emit(std::move(*counted));
        append(*cx.block, std::move(setup));
        emit_while(cx, test, std::move(body), std::move(step));
    });
}

void check_range_for(Context& cx, const syntax::Stmt& stmt) {
    limit_axes(stmt.bindings);
    Var stop;
    in_scope(cx, [&] { emit_range_loops(cx, stmt, 0, stop); });
}

void check_foreach(Context& cx, const syntax::Stmt& stmt) {
    if (!cx.frame->is_kernel)
        fail(misplaced_foreach, stmt.location, "a function runs at one point, so it has no foreach; use 'for'");
    limit_axes(stmt.bindings);
    in_scope(cx, [&] {
        emit_foreach(cx, bind_axis(cx, stmt.bindings[0]), BindingList(stmt.bindings).subspan(1), stmt.body);
    });
}

Block check_point(Context& cx, Callback<void()> work) {
    Frame& frame = *cx.frame;
    const Setting depth(frame.depth, frame.depth + 1);
    const Setting loop(frame.in_loop, false);
    const Setting conditional(frame.conditional, true);
    Block body = remove_returns(cx.collect(work));
    if (frame.depth == 1) check_reduce_reads(body);
    return body;
}

} // namespace kgenc::checker
