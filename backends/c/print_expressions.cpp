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

std::string bracketed(auto part, int least) {
    return part.precedence < least ? concatenate({"(", part.text, ")"}) : std::move(part.text);
}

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

std::string FunctionPrinter::name_of(const Var& variable) {
    if (variable->storage == Storage::Table) return file.name_of_table(variable);
    const auto found = names.find(variable);
    if (found == names.end()) throw std::logic_error(fmt::format("'{}' is not declared", variable->name));
    return found->second;
}

FunctionPrinter::Text FunctionPrinter::element(const Expr& access) {
    std::string text = name_of(access->variable);
    if (pointers.contains(access->variable)) return {"*" + text, prefix_precedence};
    for (const Expr& at : access->indices()) text.append("[").append(loose(at).text) += ']';
    return {std::move(text)};
}

FunctionPrinter::Text FunctionPrinter::address(const Expr& access) {
    if (!is_buffer(access->variable)) return {"&" + element(access).text, prefix_precedence};
    if (is_constant(access->operands[0], 0)) return {name_of(access->variable)};
    const Expr& offset = access->operands[0];
    // A pointer moved in steps is one that compilers can share between accesses.
    if (offset->op == Op::Add && offset->exact && offset->type == Type::I64)
        return {address(load(access->variable, {offset->operands[0]})).text + " + " +
                    bracketed(loose(offset->operands[1]), additive_precedence + 1),
                additive_precedence};
    return {name_of(access->variable) + " + " + bracketed(loose(offset), additive_precedence + 1), additive_precedence};
}

FunctionPrinter::Text FunctionPrinter::infix(const Expr& expr) {
    const Expr &left = expr->operands[0], &right = expr->operands[1];
    const bool shifts = expr->op == Op::ShiftLeft || expr->op == Op::ShiftRight;
    // One operand in the full type brings the other to it.
    const bool right_leads = !shifts && !widens(right) && !is_small_long(right);
    const OpInfo& op = info(expr->op);
    const auto side = [&](Text part, int least) {
        if (is_doubtful(expr->op, part.op)) least = prefix_precedence + 1;
        return bracketed(std::move(part), least);
    };
    const std::string first = side(right_leads ? loose(left) : typed(left), op.precedence);
    const bool associative = expr->op == right->op && (expr->op == Op::And || expr->op == Op::Or);
    const std::string second = side(loose(right), op.precedence + (associative ? 0 : 1));
    return {concatenate({first, " ", op.symbol, " ", second}), op.precedence, expr->op};
}

FunctionPrinter::Text FunctionPrinter::choice(const Expr& expr) {
    const int precedence = info(Op::Select).precedence;
    const std::string test = bracketed(typed(expr->operands[0]), precedence + 1);
    const std::string then = bracketed(typed(expr->operands[1]), precedence + 1);
    return {fmt::format("{} ? {} : {}", test, then, bracketed(loose(expr->operands[2]), precedence)), precedence};
}

std::string FunctionPrinter::arguments(const Expr& call) {
    std::vector<std::string> parts;
    for (const Expr& operand : call->operands) {
        const Variable* wanted = call->function ? &*call->function->parameters[parts.size()] : nullptr;
        if (operand->op != Op::Reference || operand->variable->rank() > 0) {
            parts.push_back(loose(operand).text);
            continue;
        }
        const bool wants_pointer = wanted && wanted->direction != Direction::In;
        const bool is_pointer = pointers.contains(operand->variable);
        parts.push_back((wants_pointer == is_pointer ? "" : wants_pointer ? "&" : "*") + name_of(operand->variable));
    }
    return concatenate({"(", join(parts), ")"});
}

FunctionPrinter::Text FunctionPrinter::loose(const Expr& expr) {
    if (widens(expr)) return loose(expr->operands[0]);
    return is_small_long(expr) ? typed(number(Type::I32, expr->value.integer())) : typed(expr);
}

std::string FunctionPrinter::condition(const Expr& expr) { return "(" + typed(expr).text + ")"; }

FunctionPrinter::Text FunctionPrinter::typed(const Expr& expr) {
    const auto prefix = [&](std::string_view symbol) {
        const Text operand = typed(expr->operands[0]);
        const bool would_join = symbol == "-" && operand.text.starts_with('-');
        return Text{std::string(symbol) + bracketed(operand, prefix_precedence + (would_join ? 1 : 0)),
                    prefix_precedence, expr->op};
    };
    switch (expr->op) {
    case Op::Constant: {
        std::string text = file.literal(expr->type, expr->value);
        const bool has_prefix = text[0] == '-' || text[0] == '(';
        return {std::move(text), prefix_precedence + (has_prefix ? 0 : 2)};
    }
    case Op::Load: return element(expr);
    case Op::Reference: return {name_of(expr->variable)};
    case Op::Call: return {file.name_of(expr->function) + arguments(expr)};
    case Op::Intrinsic:
        if (expr->text[0] != '=') return {"kg_" + expr->text + arguments(expr)};
        return {expr->text.substr(1) +
                join(expr->operands, "", [&](const Expr& at) { return "[" + loose(at).text + "]"; })};
    case Op::Math: {
        // No target changes the rounding mode, and OpenCL has only `rint`.
        const std::string name = expr->text == "nearbyint" ? "rint" : expr->text == "scalbn" ? "ldexp" : expr->text;
        return {fmt::format("{}{}{}", name, expr->operands[0]->type == Type::F32 ? dialect.float_suffix : "",
                            arguments(expr))};
    }
    case Op::IsNan:
    case Op::IsInf:
    case Op::IsFinite: // C promises only "not 0"
        return {fmt::format("{}{} != 0", info(expr->op).name, arguments(expr)), info(Op::NotEqual).precedence,
                Op::NotEqual};
    case Op::Bitcast: return typed(expr->operands[0]);
    case Op::Cast:
        if (widens(expr) && expr->type == Type::I32) return typed(expr->operands[0]);
        return prefix(concatenate({"(", file.type(expr->type), ")"}));
    case Op::Select: return choice(expr);
    case Op::Negate:
    case Op::Not:
    case Op::Complement: return prefix(info(expr->op).symbol);
    case Op::ThreadIndex:
    case Op::GroupSize:
    case Op::GroupIndex:
    case Op::GroupCount:
        return {std::string(dialect.thread_words[static_cast<int>(expr->op) - static_cast<int>(Op::ThreadIndex)]),
                prefix_precedence};
    case Op::Address: return address(expr->operands[0]);
    case Op::Misalignment: {
        const Expr& place = expr->operands[0];
        if (dialect.buffer_type.empty()) return {"kg_misalignment(" + address(place).text + ")"};
        return {fmt::format("kg_misalignment({}, {}, {})", name_of(place->variable), loose(place->operands[0]).text,
                            bytes_of(place->type))};
    }
    default: ensure(!info(expr->op).symbol.empty(), "an operation was not legalised"); return infix(expr);
    }
}

} // namespace kgenc::c
