#include "codegen/check/expressions.hpp"

namespace kgenc::checker {
namespace {

using Kind = syntax::Expr::Kind;

constexpr DiagnosticKind not_a_value{"not-a-value"};
constexpr DiagnosticKind not_a_function{"not-a-function"};
constexpr DiagnosticKind argument_count{"argument-count"};

bool is_special(const syntax::Routine& function) { return function.name.location.file->path == "<special>"; }

Value check_name(Context& cx, const syntax::Expr& expr) {
    if (const auto place = find_place(cx, expr)) return read_place(cx, *place);
    if (const Symbol* symbol = find_symbol(cx, expr.text, expr.focus)) {
        if (symbol->kind != Symbol::Kind::Value)
            fail(not_a_value, expr.location, fmt::format("'{}' is {}, not a value", expr.text, describe(*symbol)),
                 {declared_here(*symbol)});
        return symbol->value;
    }
    if (auto value = builtin_constant(expr.text, expr.location)) return *value;
    const bool is_type = builtin_type(expr.text).has_value();
    if (is_type || is_builtin_function(expr.text) || is_reduction(expr.text))
        fail(not_a_value, expr.location,
             fmt::format("'{}' is {}, not a value", expr.text, is_type ? "a type" : "a built-in function"));
    fail_unknown_name(cx, expr.text, expr.focus);
}

Value check_unary(Context& cx, const syntax::Expr& expr) {
    const Value operand = check_expr(cx, expr.operands[0]);
    if (expr.text != "+")
        return apply_unary(cx,
                           expr.text == "-"   ? Op::Negate
                           : expr.text == "!" ? Op::Not
                                              : Op::Complement,
                           operand, expr.location);
    return operand.expr ? coerce(cx, operand, computing_type(operand.type())) : operand;
}

Value check_binary(Context& cx, const syntax::Expr& expr) {
    if (expr.text == "&&" || expr.text == "||") return check_logical(cx, expr);
    const Value left = check_expr(cx, expr.operands[0]);
    return apply_binary(cx, binary_op(expr.text), left, check_expr(cx, expr.operands[1]), expr.location);
}

Value check_list(Context& cx, const syntax::Expr& expr) {
    Values items;
    items.reserve(expr.operands.size());
    for (const syntax::Expr& item : expr.operands) items.push_back(check_expr(cx, item));
    return make_list(std::move(items), expr.location);
}

Value check_value_call(Context& cx, const syntax::Expr& call) {
    auto value = check_call(cx, call);
    if (!value) fail(not_a_value, call.location, fmt::format("'{}' returns nothing", call.text));
    return std::move(*value);
}

Value check_conversion(Context& cx, Type type, const syntax::Expr& call) {
    expect_arguments(call.text, 1, call.operands.size(), call.location);
    return convert_as_written(cx, check_expr(cx, call.operands[0]), type);
}

Value dispatch(Context& cx, const syntax::Expr& expr) {
    switch (expr.kind) {
    case Kind::Number: return parse_number(expr);
    case Kind::Name: return check_name(cx, expr);
    case Kind::Unary: return check_unary(cx, expr);
    case Kind::Binary: return check_binary(cx, expr);
    case Kind::Conditional: return check_conditional(cx, expr);
    case Kind::Call: return check_value_call(cx, expr);
    case Kind::Subscript: return check_subscript(cx, expr);
    case Kind::List: return check_list(cx, expr);
    }
    throw std::logic_error("no such expression");
}

} // namespace

Value check_expr(Context& cx, const syntax::Expr& expr) {
    const auto level = descend(cx, expr.location);
    Value value = dispatch(cx, expr);
    value.location = expr.location;
    return value;
}

std::optional<Value> check_call(Context& cx, const syntax::Expr& call) {
    if (!call.bindings.empty()) return check_reduction(cx, call);
    if (const auto place = find_place(cx, call)) return read_place(cx, *place);
    const Symbol* symbol = find_symbol(cx, call.text, call.focus);
    // A kernel gives no value, so one named `clamp` can still use the built-in.
    if (symbol != nullptr && symbol->kind == Symbol::Kind::Kernel && is_builtin_function(call.text)) symbol = nullptr;
    if (symbol == nullptr) {
        if (const auto type = builtin_type(call.text)) return check_conversion(cx, *type, call);
        if (is_builtin_function(call.text)) return check_builtin(cx, call.text, call);
        if (is_reduction(call.text)) return check_reduction(cx, call);
        fail_unknown_name(cx, call.text, call.focus);
    }
    switch (symbol->kind) {
    case Symbol::Kind::Type: return check_conversion(cx, symbol->type, call);
    case Symbol::Kind::Builtin: return check_builtin(cx, symbol->builtin, call);
    case Symbol::Kind::Function:
        return (is_special(*symbol->routine) ? call_special_function : call_function)(
            cx, *symbol->routine, check_arguments(cx, *symbol->routine, call), call.location);
    case Symbol::Kind::Kernel:
        fail(not_a_value, call.focus,
             fmt::format("'{}' is a kernel, which gives no value; call it as a statement", call.text));
    default:
        const bool is_array = symbol->variable && !symbol->variable->extents.empty();
        fail(not_a_function, call.focus,
             fmt::format("'{}' is {}, not a function or a buffer{}", call.text, describe(*symbol),
                         is_array ? "; index a fixed array with square brackets" : ""),
             {declared_here(*symbol)});
    }
}

Symbol resolve_function(Context& cx, const syntax::Expr& name) {
    if (name.kind != Kind::Name) fail(not_a_function, name.location, "expected the name of a function");
    const Symbol* symbol = find_symbol(cx, name.text, name.focus);
    if (symbol == nullptr) {
        if (!is_builtin_function(name.text)) fail_unknown_name(cx, name.text, name.focus);
        return {.kind = Symbol::Kind::Builtin, .builtin = name.text};
    }
    if (symbol->kind != Symbol::Kind::Function && symbol->kind != Symbol::Kind::Builtin)
        fail(not_a_function, name.location, fmt::format("'{}' is {}, not a function", name.text, describe(*symbol)),
             {declared_here(*symbol)});
    return *symbol;
}

void expect_arguments(const std::string& name, size_t expected, size_t given, Location location) {
    if (given != expected)
        fail(argument_count, location,
             fmt::format("'{}' takes {} argument{}, not {}", name, expected, expected == 1 ? "" : "s", given));
}

} // namespace kgenc::checker
