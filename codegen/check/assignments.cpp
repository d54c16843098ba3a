// `=`, `+=` and its kin, and the forms that combine into a `reduce` buffer.
#include "codegen/check/statements.hpp"

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind reduce_store{"reduce-store"};
constexpr DiagnosticKind reduce_read{"reduce-read"};

bool is_narrow_integer(Type type) { return is_integer(type) && bytes_of(type) < 4; }

/// The right side; 1 for `++` and `--`.
Value check_operand(Context& cx, const syntax::Stmt& stmt) {
    return stmt.operands.size() > 1 ? check_expr(cx, stmt.operands[1]) : literal_value({.integer = 1}, stmt.location);
}

/// What an update such as `+=` stores: integers wrap into a narrow one.
Value convert_update(Context& cx, const Value& value, Type type) {
    const Value typed = value.open == Open::Real ? value : settle(cx, value, computing_type(type));
    const bool wraps = is_narrow_integer(type) && typed.expr && !is_float(typed.type());
    return wraps ? convert_as_written(cx, typed, type) : convert_implicitly(cx, typed, type);
}

[[noreturn]] void fail_reduce_store(const Place& place) {
    const Combine kind = place.symbol->buffer.reduce;
    const std::string_view name = kind == Combine::Sum ? "sum" : kind == Combine::Min ? "min" : "max";
    const std::string target = place.location.text();
    fail(reduce_store, place.location,
         fmt::format("'{}' is reduce({}), so it is written only as '{}'", place.symbol->name.text, name,
                     kind == Combine::Sum ? target + " += v" : fmt::format("{0} = {1}({0}, v)", target, name)),
         {declared_here(*place.symbol)});
}

/// The `v` of `a = a + v`, `a = min(a, v)` or `a = max(v, a)`, as the buffer requires; else null.
const syntax::Expr* combined_operand(Context& cx, const syntax::Stmt& stmt, Combine kind) {
    if (stmt.text != "=") return nullptr;
    const syntax::Expr& value = stmt.operands[1];
    const std::string operation = kind == Combine::Sum ? "+" : kind == Combine::Min ? "min" : "max";
    if (value.text != operation || value.operands.size() != 2 || !value.bindings.empty()) return nullptr;
    const Symbol* hiding = find_symbol(cx, operation, value.focus);
    if (hiding != nullptr && hiding->kind != Symbol::Kind::Kernel) return nullptr;
    const std::string target = spelling_of(cx, stmt.operands[0]);
    for (const size_t side : {0, 1})
        if (spelling_of(cx, value.operands[side]) == target) return &value.operands[1 - side];
    return nullptr;
}

void combine_into(Context& cx, const Place& place, const syntax::Stmt& stmt) {
    const Combine kind = place.symbol->buffer.reduce;
    const Value target = target_of(place);
    Value value;
    if (const syntax::Expr* operand = combined_operand(cx, stmt, kind)) {
        value = convert_implicitly(cx, check_expr(cx, *operand), target.type());
    } else if (kind == Combine::Sum && (stmt.text[0] == '+' || stmt.text[0] == '-')) {
        value = convert_update(cx, check_operand(cx, stmt), target.type());
        if (stmt.text[0] == '-')
            value = convert_as_written(cx, apply_unary(cx, Op::Negate, value, value.location), target.type());
    } else {
        fail_reduce_store(place);
    }
    store(cx, target, value, kind);
}

void update(Context& cx, const Place& place, const syntax::Stmt& stmt) {
    const Value target = target_of(place), old = read_place(cx, place);
    const Op op = binary_op(std::string_view(stmt.text).substr(0, stmt.text.size() - 1));
    Value operand = check_operand(cx, stmt);
    if (operand.expr && target.type() == Type::I32 && converts_implicitly(cx, operand.expr, Type::I32))
        operand = coerce(cx, operand, Type::I32);
    store(cx, target, convert_update(cx, apply_binary(cx, op, old, operand, operand.location), target.type()));
}

} // namespace

void assign(Context& cx, const Place& place, const Value& value) {
    if (place.symbol->buffer.reduce != Combine::None) fail_reduce_store(place);
    const Value target = target_of(place);
    expect_extents(value, target.extents);
    store(cx, target, convert_implicitly(cx, value, target.type()));
}

void check_assignment(Context& cx, const syntax::Stmt& stmt) {
    Place place = writable_place(cx, stmt.operands[0]);
    const bool combines = place.symbol->buffer.reduce != Combine::None;
    if (place.indices.size() < place.symbol->variable->rank() || (stmt.text != "=" && !combines))
        pin_indices(cx, place, &reads_memory);
    if (combines) return combine_into(cx, place, stmt);
    if (stmt.text != "=") return update(cx, place, stmt);
    assign(cx, place, check_expr(cx, stmt.operands[1]));
}

void check_reduce_reads(const Block& stage) {
    std::map<Var, Location> combined;
    visit_stmts(stage, [&](const Stmt& stmt) {
        if (const Store* store = stmt.as<Store>(); store != nullptr && store->combine != Combine::None)
            combined.emplace(store->target->variable, store->target->location);
    });
    if (combined.empty()) return;
    std::set<const ExprNode*> targets;
    visit_stmts(stage, [&](const Stmt& stmt) {
        if (const Store* store = stmt.as<Store>()) targets.insert(store->target.get());
    });
    visit_exprs(stage, [&](const Expr& expr) {
        const auto found = combined.find(expr->variable);
        if (found != combined.end() && !targets.contains(expr.get()))
            fail(reduce_read, expr->location,
                 fmt::format("'{}' cannot be read while points combine into it; read it in a later foreach",
                             expr->variable->name),
                 {{found->second, "they combine here"}});
    });
}

} // namespace kgenc::checker
