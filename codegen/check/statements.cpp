#include "codegen/check/statements.hpp"

#include "codegen/check/limits.hpp"

namespace kgenc::checker {
namespace {

using StmtKind = syntax::Stmt::Kind;

constexpr DiagnosticKind misplaced_jump{"misplaced-jump"};
constexpr DiagnosticKind return_mismatch{"return-mismatch"};
constexpr DiagnosticKind too_many_returns{"too-many-returns"};
constexpr DiagnosticKind unused_result{"unused-result"};

void check_if(Context& cx, const syntax::Stmt& stmt) {
    Expr condition;
    // Without the condition, nothing tells which branch is ruled out.
    if (!cx.attempt([&] { condition = check_condition(cx, stmt.operands[0]); })) {
        check_names(cx, stmt.body);
        return check_names(cx, stmt.otherwise);
    }
    if (const auto known = constant_value(condition)) {
        check_names(cx, *known != 0 ? stmt.otherwise : stmt.body);
        return in_scope(cx, [&] { check_statements(cx, *known != 0 ? stmt.body : stmt.otherwise); });
    }
    Block then = check_body(cx, stmt.body);
    cx.emit(If{condition, std::move(then), check_body(cx, stmt.otherwise)});
}

void check_precise(Context& cx, const syntax::Stmt& stmt) {
    const Setting precise(cx.precise, true);
    Block body = cx.collect([&] { in_scope(cx, [&] { check_statements(cx, stmt.body); }); });
    mark_precise(body);
    append(*cx.block, std::move(body));
}

void check_jump(Context& cx, const syntax::Stmt& stmt) {
    const bool is_break = stmt.kind == StmtKind::Break;
    if (!cx.frame->in_loop)
        fail(misplaced_jump, stmt.location,
             fmt::format("'{}' is not in a loop{}", is_break ? "break" : "continue",
                         cx.frame->depth > 0 ? " within this foreach; 'return' ends the point" : ""));
    cx.emit(is_break ? Stmt(Break{}) : Stmt(Continue{}));
}

void check_return(Context& cx, const syntax::Stmt& stmt) {
    const Result& result = cx.frame->result;
    const std::string& name = cx.frame->routine->name.text;
    if (++cx.frame->returns > limits::returns)
        throw LimitPassed{{too_many_returns, stmt.location,
                           fmt::format("'{}' has more than {} returns; use a table", name, limits::returns)}};
    if (stmt.operands.empty()) {
        if (result.type != Type::Void)
            fail(return_mismatch, stmt.location,
                 fmt::format("'{}' must return {}", name, describe(result.type, result.extents)));
        return cx.emit(Return{});
    }
    if (result.offered != nullptr) return result.offered->push_back(check_expr(cx, stmt.operands[0]));
    if (result.type == Type::Void)
        fail(return_mismatch, stmt.operands[0].location, fmt::format("'{}' returns nothing", name));
    const Value value = convert_implicitly(cx, check_expr(cx, stmt.operands[0]), result.type);
    expect_extents(value, result.extents);
    if (result.array) store(cx, value_of(result.array, stmt.location), value);
    cx.emit(Return{result.array ? Expr() : value.expr});
}

void check_call_statement(Context& cx, const syntax::Stmt& stmt) {
    const syntax::Expr& call = stmt.operands[0];
    if (const syntax::Routine* kernel = called_kernel(cx, stmt)) return inline_kernel(cx, *kernel, call);
    const auto value = check_call(cx, call);
    if (!value || !cx.frame->changing.empty()) return;
    cx.warn(unused_result, call.location, fmt::format("the result of '{}' is not used", call.text));
    if (value->expr && value->expr->op == Op::Call) cx.emit(Evaluate{value->expr});
}

void dispatch(Context& cx, const syntax::Stmt& stmt) {
    switch (stmt.kind) {
    case StmtKind::Declare:
    case StmtKind::Const: return check_declaration(cx, stmt);
    case StmtKind::Temp: return check_temp(cx, stmt);
    case StmtKind::Assign: return check_assignment(cx, stmt);
    case StmtKind::Call: return check_call_statement(cx, stmt);
    case StmtKind::Require: return check_require(cx, stmt);
    case StmtKind::Block: return in_scope(cx, [&] { check_statements(cx, stmt.body); });
    case StmtKind::Precise: return check_precise(cx, stmt);
    case StmtKind::If: return check_if(cx, stmt);
    case StmtKind::While:
    case StmtKind::DoWhile: return check_while(cx, stmt);
    case StmtKind::For: return check_c_for(cx, stmt);
    case StmtKind::RangeFor: return check_range_for(cx, stmt);
    case StmtKind::Foreach: return check_foreach(cx, stmt);
    case StmtKind::Break:
    case StmtKind::Continue: return check_jump(cx, stmt);
    case StmtKind::Return: return check_return(cx, stmt);
    }
}

bool has_jumped(const Block& block) {
    return !block.empty() && (block.back().is<Return>() || block.back().is<Break>() || block.back().is<Continue>());
}

} // namespace

void check_statements(Context& cx, const Body& body) {
    for (auto at = body.begin(); at != body.end(); ++at) {
        const syntax::Stmt& stmt = *at;
        const auto level = descend(cx, stmt.location);
        const Setting location(cx.statement, stmt.location);
        const Setting definitions(cx.frame->definitions, {});
        // What follows a jump is checked, but never runs.
        Block unreachable;
        const Setting into(cx.block, has_jumped(*cx.block) ? &unreachable : cx.block);
        cx.attempt([&] {
            const Setting changing(cx.frame->changing, names_passed_out(cx, stmt));
            dispatch(cx, stmt);
        });
        // After `if (ndims == 2) return ...;` the rest is as good as its `else`.
        if (stmt.kind == StmtKind::If && has_jumped(*cx.block)) return check_names(cx, std::span(at + 1, body.end()));
    }
}

Block check_body(Context& cx, const Body& body) {
    const Setting conditional(cx.frame->conditional, true);
    return cx.collect([&] { in_scope(cx, [&] { check_statements(cx, body); }); });
}

void mark_precise(Block& block) {
    rewrite_exprs(block, [](const Expr& expr) {
        const bool computes = expr->op == Op::Math || (expr->op >= Op::Add && expr->op <= Op::Divide);
        if (!computes || !is_float(expr->type) || expr->precise) return expr;
        ExprNode node = *expr;
        node.precise = true;
        return Expr(std::move(node));
    });
}

} // namespace kgenc::checker
