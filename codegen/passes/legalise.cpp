#include "codegen/passes/legalise.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/narrow.hpp"
#include "codegen/passes/routines.hpp"
#include "parser/text.hpp"

#include <cmath>

namespace kgenc::ir {
namespace {

Type unsigned_of(Type type) { return integer_type(bytes_of(type), false); }

Expr routine_for(const Expr& expr) { return routine(info(expr->op).name, expr->type, expr->type, expr->operands); }

/// Halves are their bits in C, so this conversion is free.
Expr retype(Type type, const Expr& value) { return make({.op = Op::Bitcast, .type = type, .operands = {value}}); }

Expr widen_half(const Expr& half) {
    const Expr bits = retype(Type::U16, half);
    if (half->type == Type::F16) return routine("widen", Type::F16, Type::F32, {bits});
    return routine("from_bits", Type::F32, Type::F32, {exact(Op::ShiftLeft, cast(Type::U32, bits), 16)});
}

Expr round_to_half(Type type, const Expr& value) {
    // Every integer that a float would round is beyond f16.
    const bool rounds_twice =
        value->type == Type::F64 || (type == Type::BF16 && is_integer(value->type) && bytes_of(value->type) > 2);
    const Type wide = is_float(value->type) ? value->type : value->type == Type::U64 ? Type::U64 : Type::I64;
    const Expr single =
        rounds_twice ? routine("odd_float", wide, Type::F32, {cast(wide, value)}) : cast(Type::F32, value);
    return retype(type, routine(type == Type::F16 ? "round_f16" : "round_bf16", Type::F32, Type::U16, {single}));
}

Expr legal_cast(Type type, Expr value) {
    if (is_half(value->type)) value = widen_half(value);
    if (is_half(type)) return round_to_half(type, value);
    if (type == Type::Bool) return unequal(cast(computing_type(value->type), value), 0);
    if (is_float(value->type) && is_integer(type))
        return routine(value->type == Type::F32 ? "f32_to" : "f64_to", type, type, {value});
    return cast(type, value);
}

bool is_plain_cast(Type from, Type to) {
    return !is_half(from) && !is_half(to) && to != Type::Bool && !(is_float(from) && is_integer(to));
}

Expr legal_bitcast(const Expr& expr) {
    const Expr& value = expr->operands[0];
    if (is_half(expr->type) || is_half(value->type)) {
        const Expr bits = is_half(value->type) ? retype(Type::U16, value) : cast(Type::U16, value);
        return is_half(expr->type) ? retype(expr->type, bits) : cast(expr->type, bits);
    }
    if (is_float(expr->type))
        return routine("from_bits", expr->type, expr->type, {cast(unsigned_of(expr->type), value)});
    if (is_float(value->type)) return cast(expr->type, routine("bits", value->type, unsigned_of(value->type), {value}));
    return legal_cast(expr->type, value);
}

Expr legal_extreme(Op op, const Expr& a, const Expr& b) {
    const Type type = computing_type(a->type);
    return legal_cast(a->type, routine(info(op).name, type, type, {legal_cast(type, a), legal_cast(type, b)}));
}

Expr legal_saturate(Type type, const Expr& operand) {
    if (is_float(operand->type)) return legal_cast(type, operand);
    Expr value = cast(computing_type(operand->type), operand);
    const Range from = range_of(operand->type), to = range_of(type);
    if (from.low < to.low) value = legal_extreme(Op::Max, value, number(value->type, static_cast<int64_t>(to.low)));
    if (from.high > to.high) value = legal_extreme(Op::Min, value, number(value->type, static_cast<int64_t>(to.high)));
    return cast(type, value);
}

/// Signed overflow is undefined in C, so the operation is done without a sign.
Expr wrapping(const Expr& expr) {
    if (expr->exact || is_unsigned(expr->type)) return expr;
    ExprNode node = *expr;
    node.type = unsigned_of(expr->type);
    for (Expr& operand : node.operands) {
        const bool was_unsigned = operand->op == Op::Cast && operand->operands[0]->type == node.type;
        operand = was_unsigned ? operand->operands[0] : cast(node.type, operand);
    }
    if (node.op == Op::Negate) return cast(expr->type, binary(Op::Subtract, number(node.type, 0), node.operands[0]));
    return cast(expr->type, make(std::move(node)));
}

Expr legal_shift(const Expr& expr) {
    if (expr->exact) return expr;
    const Expr masked =
        binary(expr->op, expr->operands[0], exact(Op::BitAnd, expr->operands[1], bits_of(expr->type) - 1));
    return masked->op == Op::ShiftLeft ? wrapping(masked) : masked;
}

Expr legal_count(const Expr& expr) {
    const Type type = expr->operands[0]->type, word = bytes_of(type) == 8 ? Type::U64 : Type::U32;
    const Expr count =
        routine(info(expr->op).name, word, Type::I32, {cast(word, cast(unsigned_of(type), expr->operands[0]))});
    return expr->op == Op::Popcount ? count : count - (bits_of(word) - bits_of(type));
}

/// A NaN with a payload has no literal.
Expr legal_constant(const Expr& expr) {
    const Type type = expr->type;
    if (computing_type(type) != type || !is_float(type) || !std::isnan(to_double(expr->value, type)) ||
        expr->value == from_double(NAN, type))
        return expr;
    return routine("from_bits", type, type, {constant(unsigned_of(type), expr->value)});
}

Expr legal_operation(const Expr& expr) {
    const Operands& operands = expr->operands;
    switch (expr->op) {
    case Op::Constant: return legal_constant(expr);
    case Op::Cast:
        return expr->exact || is_plain_cast(operands[0]->type, expr->type) ? expr : legal_cast(expr->type, operands[0]);
    case Op::Bitcast: return legal_bitcast(expr);
    case Op::Saturate: return legal_saturate(expr->type, operands[0]);
    case Op::Negate: return is_float(expr->type) ? expr : wrapping(expr);
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply: return !is_float(expr->type) ? wrapping(expr) : expr->precise ? routine_for(expr) : expr;
    case Op::ShiftLeft:
    case Op::ShiftRight: return legal_shift(expr);
    case Op::RoundShift: return routine_for(expr);
    case Op::Min:
    case Op::Max: return legal_extreme(expr->op, operands[0], operands[1]);
    case Op::Abs:
        return is_float(expr->type) ? math("fabs", operands) : is_signed(expr->type) ? routine_for(expr) : operands[0];
    case Op::Popcount:
    case Op::LeadingZeros: return legal_count(expr);
    case Op::Math: return expr->text == "rsqrt" ? routine("rsqrt", expr->type, expr->type, operands) : expr;
    case Op::Inside: {
        const Type type = unsigned_of(operands[0]->type);
        return less(cast(type, operands[0]), cast(type, operands[1]));
    }
    default: return expr;
    }
}

/// C evaluates a loop's condition at every turn.
bool needs_named_end(const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (!loop || loop->axis.end->op == Op::Constant) return false;
    const bool cheap = !contains(loop->axis.end, [](const Expr& part) {
        return part->op >= Op::Call && part->op != Op::Cast && !(part->op >= Op::Add && part->op <= Op::Multiply);
    });
    return !cheap || !is_invariant(loop->axis.end, written_variables(loop->body));
}

void name_end(Stmt&& stmt, Block& out) {
    Axis& axis = stmt.as<For>()->axis;
    axis.end = declare(out, axis.index->name + "_end", axis.end);
    out.push_back(std::move(stmt));
}

void call_atomic(Stmt& stmt) {
    if (const auto* store = stmt.as<Store>(); store && store->combine != Combine::None) {
        const std::string_view names[] = {"", "add", "min", "max"};
        const std::string family =
            fmt::format("atomic_{}_{}", names[static_cast<int>(store->combine)],
                        store->target->variable->storage == Storage::Shared ? "local" : "global");
        stmt.node = Evaluate{
            routine(family, store->value->type, Type::Void, {unary(Op::Address, store->target), store->value})};
    }
}

} // namespace

uint32_t FaultSites::add(std::string_view owner, std::string_view fault, Location location) {
    const std::string text =
        location.file ? fmt::format("{}: {}", location.file_and_line(), fault) : std::string(fault);
    constexpr uint32_t prime = 16777619, codes = 0xffffff;
    uint32_t code = 0;
    for (const char c : concatenate({owner, fault})) code = (code ^ static_cast<uint8_t>(c)) * prime;
    code = code % codes + 1;
    while (sites.try_emplace(code, text).first->second != text) code++;
    return code;
}

Legaliser::Legaliser(std::function<bool(std::string_view)> is_provided, Var fault, FaultSites& sites)
    : is_provided(std::move(is_provided)), fault(std::move(fault)), sites(sites) {}

Expr Legaliser::checked(const Expr& value, std::string_view owner, std::string_view fault_text, Location location) {
    const Expr site = number(Type::U32, sites.add(owner, fault_text, location));
    return routine("checked", value->type, value->type, {value, reference(fault), site});
}

Expr Legaliser::legalise(const Expr& expr, std::string_view owner) {
    if (expr->op == Op::Check) return checked(expr->operands[0], owner, expr->text, expr->location);
    if (expr->op == Op::Math)
        if (Expr own = routine(expr->text, expr->operands[0]->type, expr->type, expr->operands); is_provided(own->text))
            return own;
    if (!is_division(expr->op) || !is_integer(expr->type)) return legal_operation(expr);
    if (expr->exact && expr->op < Op::FloorDivide) return expr;
    ExprNode node = *expr;
    if (is_unsigned(node.type) && node.op >= Op::FloorDivide)
        node.op = node.op == Op::Modulo ? Op::Remainder : Op::Divide;
    if (node.exact && node.op < Op::FloorDivide) return make(std::move(node));
    if (!node.exact) node.operands[1] = checked(node.operands[1], owner, "division by zero", node.location);
    return routine(info(node.op).name, node.type, node.type, node.operands);
}

Expr Legaliser::resolve(const Expr& use) {
    auto known = routines.find(use->text);
    if (known == routines.end()) {
        FunctionRef definition = is_provided(use->text) ? nullptr : define_routine(use, fault);
        if (definition) {
            Function legal = *definition;
            mark_exact(legal.body);
            run_alone(legal.body, legal.name);
            definition = std::make_shared<const Function>(std::move(legal));
        }
        known = routines.emplace(use->text, definition).first;
    }
    const FunctionRef& function = known->second;
    return function ? call(function, use->operands) : use;
}

void Legaliser::run_alone(Block& block, std::string_view owner) {
    constexpr OpSet may_be_illegal = OpSet::between(Op::Math, Op::Inside) | Op::Constant;
    rewrite_exprs(block, may_be_illegal, [&](const Expr& expr) { return legalise(expr, owner); });
    edit_stmts(block, &call_atomic);
    rewrite_stmts(block, &needs_named_end, &name_end);
    rewrite_exprs(block, Op::Intrinsic, [&](const Expr& expr) { return resolve(expr); });
}

void Legaliser::run(Block& block, std::string_view owner) {
    rewrite_functions(block, functions, [&](Function& function) { run_alone(function.body, function.name); });
    run_alone(block, owner);
}

} // namespace kgenc::ir
