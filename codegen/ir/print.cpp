#include "codegen/ir/print.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"

#include <array>

namespace kgenc::ir {
namespace {

constexpr int tightest = 16;

bool widens(Type from, Type to) {
    if (from == Type::Bool) return true;
    if (to == Type::Bool || is_float(from) != is_float(to)) return false;
    return bytes_of(to) > bytes_of(from) && !(is_signed(from) && is_unsigned(to));
}

std::string text_within(const Expr& expr, int precedence);

std::string list_text(std::span<const Expr> items) {
    return join(items, ", ", [](const Expr& item) { return to_text(item); });
}

std::string load_text(const ExprNode& node) {
    const size_t dimensions = node.variable->dimensions.size();
    std::string text = node.variable->name;
    if (node.variable->storage == Storage::Buffer) text += "(" + list_text(node.indices().first(dimensions)) + ")";
    for (const Expr& index : node.indices().subspan(dimensions)) text += "[" + to_text(index) + "]";
    return text;
}

std::string operator_text(const ExprNode& node) {
    const OpInfo& op = info(node.op);
    const auto operand = [&](size_t k, int above) { return text_within(node.operands[k], op.precedence + above); };
    if (node.op == Op::Select) return fmt::format("{} ? {} : {}", operand(0, 1), operand(1, 1), operand(2, 0));
    if (node.operands.size() == 1) return std::string(op.symbol) + operand(0, 1);
    return fmt::format("{} {} {}", operand(0, 0), op.symbol, operand(1, 1));
}

std::string call_text(const ExprNode& node) {
    const std::string operands = list_text(node.operands);
    switch (node.op) {
    case Op::Call: return fmt::format("{}({})", node.function->name, operands);
    case Op::Math:
    case Op::Intrinsic: return fmt::format("{}({})", node.text, operands);
    case Op::Cast: return fmt::format("{}({})", name_of(node.type), operands);
    case Op::Bitcast:
    case Op::Saturate: return fmt::format("{}({}, {})", info(node.op).name, name_of(node.type), operands);
    default: return fmt::format("{}({})", info(node.op).name, operands);
    }
}

/// In brackets if it binds less tightly than `precedence`.
std::string text_within(const Expr& expr, int precedence) {
    const auto bracketed = [&](const std::string& text, int own) { return own < precedence ? "(" + text + ")" : text; };
    if (expr->op == Op::Constant) {
        const std::string text = to_text(expr->value, expr->type);
        return bracketed(text, text.front() == '-' ? info(Op::Negate).precedence : tightest);
    }
    if (expr->op == Op::Load) return load_text(*expr);
    if (expr->op == Op::Reference) return expr->variable->name;
    if (expr->op == Op::Cast && widens(expr->operands[0]->type, expr->type))
        return text_within(expr->operands[0], precedence);
    const OpInfo& op = info(expr->op);
    return op.symbol.empty() ? call_text(*expr) : bracketed(operator_text(*expr), op.precedence);
}

std::string_view direction_text(Direction direction) {
    return std::array{"in", "out", "inout"}[static_cast<size_t>(direction)];
}

std::string_view combine_text(Combine combine) {
    return std::array{"fold", "sum", "min", "max"}[static_cast<size_t>(combine)];
}

std::string layout_text(const Variable& array) {
    switch (array.layout) {
    case Layout::Soa: return " soa";
    case Layout::Aosoa: return fmt::format(" aosoa({})", array.block);
    case Layout::View:
        return fmt::format(" view({}{})", array.block,
                           array.offsets && array.offsets->type == Type::I64 ? ", i64" : "");
    default: return "";
    }
}

std::string variable_text(const Variable& variable) {
    std::string text = fmt::format("{} {}", name_of(variable.type), variable.name);
    if (variable.storage == Storage::Buffer) text += "(" + list_text(variable.dimensions) + ")";
    text += extents_text(variable.extents);
    return text + layout_text(variable);
}

std::string axes_text(std::span<const Axis> axes) {
    return join(axes, ", ", [](const Axis& axis) {
        return fmt::format("{} : {} .. {}", axis.index->name, to_text(axis.begin), to_text(axis.end));
    });
}

class BlockPrinter {
public:
    std::string text;

    void print(std::span<const Stmt> block) {
        for (const Stmt& stmt : block) std::visit([&](const auto& node) { print(node); }, stmt.node);
    }

    void braced(const std::string& head, const Block& body) {
        line(head + " {");
        ++depth;
        print(body);
        --depth;
        line("}");
    }

private:
    size_t depth = 0;

    void line(const std::string& content) { text += std::string(4 * depth, ' ') + content + "\n"; }

    void print(const Declare& node) {
        line(fmt::format("{}{}{};", node.variable->storage == Storage::Shared ? "shared " : "",
                         variable_text(*node.variable),
                         node.value ? " = " + to_text(node.value) : std::string(node.zeroed ? " = 0" : "")));
    }
    void print(const Store& node) {
        line(fmt::format("{} {}= {};", to_text(node.target),
                         node.combine == Combine::None ? "" : combine_text(node.combine), to_text(node.value)));
    }
    void print(const Evaluate& node) { line(to_text(node.value) + ";"); }
    void print(const If& node) {
        braced("if (" + to_text(node.condition) + ")", node.then);
        if (!node.otherwise.empty()) braced("else", node.otherwise);
    }
    void print(const For& node) {
        braced(fmt::format("{}for ({}{})", node.unroll ? "unrolled " : "", axes_text({&node.axis, 1}),
                           node.step ? " by " + to_text(node.step) : ""),
               node.body);
    }
    void print(const While& node) { braced("while (" + to_text(node.condition) + ")", node.body); }
    void print(const Break&) { line("break;"); }
    void print(const Continue&) { line("continue;"); }
    void print(const Return& node) { line(node.value ? "return " + to_text(node.value) + ";" : "return;"); }
    void print(const Foreach& node) { braced("foreach (" + axes_text(node.axes) + ")", node.body); }
    void print(const Reduction& node) {
        print(node.start);
        braced("reduce (" + axes_text(node.axes) + ")", node.body);
        const auto describe = [](const Accumulator& each) {
            return fmt::format("{} {} of {}", combine_text(each.kind), each.total->name, each.term->name);
        };
        braced("combine (" + join(node.accumulators, ", ", describe) + ")", node.combine);
    }
    void print(const Require& node) { line("require(" + to_text(node.condition) + ");"); }
    void print(const Barrier& node) { line(node.buffers ? "barrier(buffers);" : "barrier();"); }
    void print(const Transfer& node) {
        line(fmt::format("transfer({} <- {}, {} elements{});", to_text(node.to), to_text(node.from), node.count,
                         node.rounds_down ? ", rounded down" : ""));
    }
    void print(const Launch& node) {
        line(fmt::format("launch {}({}) on {} groups of {};", node.kernel->name, list_text(node.arguments),
                         to_text(node.groups), to_text(node.group_size)));
    }
};

std::string parameters_text(const std::vector<Var>& parameters) {
    return join(parameters, ", ", [](const Var& parameter) { return declaration_text(*parameter); });
}

} // namespace

std::string to_text(const Expr& expr) { return text_within(expr, 0); }

std::string extents_text(std::span<const int64_t> extents) {
    std::string text;
    for (const int64_t extent : extents) text += "[" + std::to_string(extent) + "]";
    return text;
}

std::string declaration_text(const Variable& argument) {
    if (argument.storage != Storage::Buffer && argument.direction == Direction::In) return variable_text(argument);
    return fmt::format("{} {}", direction_text(argument.direction), variable_text(argument));
}

std::string to_text(std::span<const Stmt> block) {
    BlockPrinter printer;
    printer.print(block);
    return printer.text;
}

std::string to_text(const Kernel& kernel) {
    BlockPrinter printer;
    for (const FunctionRef& function : called_functions(kernel.body)) {
        printer.braced(
            fmt::format("{} {}({})", name_of(function->result), function->name, parameters_text(function->parameters)),
            function->body);
        printer.text += "\n";
    }
    for (const Var& temp : kernel.temps) printer.text += "temp " + variable_text(*temp) + ";\n";
    printer.braced(fmt::format("kernel {}({})", kernel.name, parameters_text(kernel.arguments)), kernel.body);
    return printer.text;
}

} // namespace kgenc::ir
