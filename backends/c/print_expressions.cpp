#include "backends/c/function_printer.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

namespace kgenc::c {

using namespace ir;

namespace {

constexpr int prefix_precedence = 14, additive_precedence = 12;

bool widens(const Expr& expr) {
    return expr->op == Op::Cast && is_integer(expr->type) && is_integer(expr->operands[0]->type) &&
           range_of(expr->operands[0]->type).fits(expr->type);
}

bool is_small_long(const Expr& expr) {
    return expr->op == Op::Constant && expr->type == Type::I64 && expr->value.integer() > INT32_MIN &&
           expr->value.integer() <= INT32_MAX;
}

bool is_bitwise(Op op) { return op >= Op::ShiftLeft && op <= Op::BitXor; }

/// Whether compilers warn of, or people doubt, the order of the two without brackets.
bool is_doubtful(Op outer, Op inner) {
    if (inner < Op::Add || inner > Op::GreaterEqual) return inner == Op::Not && outer != Op::And && outer != Op::Or;
    if (is_bitwise(outer)) return inner != outer || outer <= Op::ShiftRight;
    return is_comparison(outer) ? is_comparison(inner) : outer == Op::Or && inner == Op::And;
}

} // namespace

void FunctionPrinter::name(const Var& variable) {
    if (variable->storage == Storage::Table) return add(file.name_of_table(variable));
    const std::string_view* found = names.find(variable);
    if (!found) throw std::logic_error(fmt::format("'{}' is not declared", variable->name));
    add(*found);
}

void FunctionPrinter::bracket_from(size_t start) { text.insert(start, 1, '(') += ')'; }

void FunctionPrinter::operand(const Expr& expr, bool is_typed, int least, Op outer) {
    const size_t start = text.size();
    const Binding inner = is_typed ? typed(expr) : loose(expr);
    if (outer != Op::Constant && is_doubtful(outer, inner.op)) least = prefix_precedence + 1;
    if (inner.precedence < least) bracket_from(start);
}

FunctionPrinter::Binding FunctionPrinter::literal(Type type, Scalar value) {
    const std::string digits = file.literal(type, value);
    add(digits);
    return digits[0] == '-' || digits[0] == '(' ? Binding{prefix_precedence} : Binding{};
}

void FunctionPrinter::subscripts(std::span<const Expr> indices) {
    for (const Expr& at : indices) {
        add('[');
        loose(at);
        add(']');
    }
}

FunctionPrinter::Binding FunctionPrinter::element(const Expr& access) {
    if (pointers.contains(access->variable)) {
        add('*');
        name(access->variable);
        return {prefix_precedence};
    }
    name(access->variable);
    subscripts(access->indices());
    return {};
}

FunctionPrinter::Binding FunctionPrinter::address(const Var& buffer, const Expr& offset) {
    // A pointer moved in steps is one that compilers can share between accesses.
    const bool has_steps = offset->op == Op::Add && offset->exact && offset->type == Type::I64;
    if (has_steps)
        address(buffer, offset->operands[0]);
    else
        name(buffer);
    if (is_constant(offset, 0)) return {};
    add(" + ");
    operand(has_steps ? offset->operands[1] : offset, false, additive_precedence + 1);
    return {additive_precedence};
}

FunctionPrinter::Binding FunctionPrinter::address(const Expr& access) {
    if (is_buffer(access->variable)) return address(access->variable, access->operands[0]);
    add('&');
    element(access);
    return {prefix_precedence};
}

FunctionPrinter::Binding FunctionPrinter::prefix(const Expr& expr) {
    if (expr->op == Op::Cast)
        add('(', file.type(expr->type), ')');
    else
        add(info(expr->op).symbol);
    const size_t start = text.size();
    const int inner = typed(expr->operands[0]).precedence;
    const bool would_join = expr->op == Op::Negate && text[start] == '-';
    if (inner < prefix_precedence + (would_join ? 1 : 0)) bracket_from(start);
    return {prefix_precedence, expr->op};
}

FunctionPrinter::Binding FunctionPrinter::infix(const Expr& expr) {
    const Expr &left = expr->operands[0], &right = expr->operands[1];
    const bool shifts = expr->op == Op::ShiftLeft || expr->op == Op::ShiftRight;
    // One operand in the full type brings the other to it.
    const bool right_leads = !shifts && !widens(right) && !is_small_long(right);
    const bool associative = expr->op == right->op && (expr->op == Op::And || expr->op == Op::Or);
    const OpInfo& op = info(expr->op);
    ensure(!op.symbol.empty(), "an operation was not legalised");
    operand(left, !right_leads, op.precedence, expr->op);
    add(' ', op.symbol, ' ');
    operand(right, false, op.precedence + (associative ? 0 : 1), expr->op);
    return {op.precedence, expr->op};
}

FunctionPrinter::Binding FunctionPrinter::choice(const Expr& expr) {
    const int precedence = info(Op::Select).precedence;
    operand(expr->operands[0], true, precedence + 1);
    add(" ? ");
    operand(expr->operands[1], true, precedence + 1);
    add(" : ");
    operand(expr->operands[2], false, precedence);
    return {precedence};
}

void FunctionPrinter::arguments(const Expr& call) {
    add('(');
    for (size_t k = 0; k < call->operands.size(); k++) {
        const Expr& argument = call->operands[k];
        if (k > 0) add(", ");
        if (argument->op == Op::Reference && argument->variable->rank() == 0) {
            const bool wants_pointer = call->function && call->function->parameters[k]->direction != Direction::In;
            if (wants_pointer != pointers.contains(argument->variable)) add(wants_pointer ? '&' : '*');
        }
        loose(argument);
    }
    add(')');
}

void FunctionPrinter::misalignment(const Expr& place) {
    add("kg_misalignment(");
    if (dialect.buffer_type.empty()) {
        address(place);
    } else {
        name(place->variable);
        add(", ");
        loose(place->operands[0]);
        add(", ", std::to_string(bytes_of(place->type)));
    }
    add(')');
}

FunctionPrinter::Binding FunctionPrinter::loose(const Expr& expr) {
    if (widens(expr)) return loose(expr->operands[0]);
    return is_small_long(expr) ? literal(Type::I32, expr->value) : typed(expr);
}

void FunctionPrinter::condition(const Expr& expr) {
    add('(');
    typed(expr);
    add(')');
}

FunctionPrinter::Binding FunctionPrinter::typed(const Expr& expr) {
    const auto call = [&](const auto&... callee) {
        add(callee...);
        arguments(expr);
        return Binding{};
    };
    switch (expr->op) {
    case Op::Constant: return literal(expr->type, expr->value);
    case Op::Load: return element(expr);
    case Op::Reference: name(expr->variable); return {};
    case Op::Call: return call(file.name_of(expr->function));
    case Op::Intrinsic:
        if (expr->text[0] != '=') return call("kg_", expr->text);
        add(expr->text.substr(1));
        subscripts(expr->operands);
        return {};
    case Op::Math:
        // No target changes the rounding mode, and OpenCL has only `rint`.
        return call(expr->text == "nearbyint" ? "rint"
                    : expr->text == "scalbn"  ? "ldexp"
                                              : expr->text,
                    expr->operands[0]->type == Type::F32 ? dialect.float_suffix : "");
    case Op::IsNan:
    case Op::IsInf:
    case Op::IsFinite: // C promises only "not 0"
        call(info(expr->op).name);
        add(" != 0");
        return {info(Op::NotEqual).precedence, Op::NotEqual};
    case Op::Bitcast: return typed(expr->operands[0]);
    case Op::Cast: return widens(expr) && expr->type == Type::I32 ? typed(expr->operands[0]) : prefix(expr);
    case Op::Select: return choice(expr);
    case Op::Negate:
    case Op::Not:
    case Op::Complement: return prefix(expr);
    case Op::ThreadIndex:
    case Op::GroupSize:
    case Op::GroupIndex:
    case Op::GroupCount:
        add(dialect.thread_words[static_cast<int>(expr->op) - static_cast<int>(Op::ThreadIndex)]);
        return {prefix_precedence};
    case Op::Address: return address(expr->operands[0]);
    case Op::Misalignment: misalignment(expr->operands[0]); return {};
    default: return infix(expr);
    }
}

} // namespace kgenc::c
