#include "codegen/ir/validate.hpp"

#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace kgenc::ir {
namespace {

bool computes(Type type) { return type != Type::Void && computing_type(type) == type; }
bool is_index(Type type) { return is_integer(type) && computes(type); }

/// Whether an operation on single values has the right number of operands, and the right types.
bool well_typed(const ExprNode& node) {
    const size_t count = node.operands.size();
    const Type result = node.type, first = count > 0 ? node.operands[0]->type : Type::Void;
    const auto has = [&](size_t k, Type type) { return node.operands[k]->type == type; };
    const bool unary = count == 1 && first == result;
    const bool binary = count == 2 && first == result && has(1, result);
    if (is_comparison(node.op))
        return count == 2 && has(1, first) && result == Type::Bool && (computes(first) || first == Type::Bool);
    switch (node.op) {
    case Op::Constant: return count == 0 && result != Type::Void;
    case Op::Cast: return count == 1 && result != Type::Void;
    case Op::Bitcast: return count == 1 && bytes_of(first) == bytes_of(result);
    case Op::Saturate: return count == 1 && is_integer(result);
    case Op::Select: return count == 3 && first == Type::Bool && has(1, result) && has(2, result);
    case Op::Check:
    case Op::Not: return unary && result == Type::Bool;
    case Op::Negate:
    case Op::Abs: return unary && computes(result);
    case Op::Complement: return unary && is_index(result);
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Divide: return binary && computes(result);
    case Op::And:
    case Op::Or: return binary && result == Type::Bool;
    case Op::Min:
    case Op::Max: return binary && (computes(result) || is_integer(result));
    case Op::Popcount:
    case Op::LeadingZeros: return count == 1 && is_integer(first) && result == Type::I32;
    case Op::IsNan:
    case Op::IsInf:
    case Op::IsFinite: return count == 1 && is_float(first) && computes(first) && result == Type::Bool;
    case Op::ThreadIndex:
    case Op::GroupSize:
    case Op::GroupIndex:
    case Op::GroupCount: return count == 0 && result == Type::U32;
    case Op::Shuffle: return count == 2 && first == result && has(1, Type::U32);
    case Op::Misalignment: return count == 1 && node.operands[0]->op == Op::Load && result == Type::I32;
    case Op::Offset: return count == 1 && node.operands[0]->op == Op::Load && result == Type::I64;
    case Op::Address: return count == 1 && node.operands[0]->op == Op::Load;
    case Op::Inside: return count == 2 && is_index(first) && has(1, first) && result == Type::Bool;
    case Op::Intrinsic: return true;
    default: return binary && is_index(result);
    }
}

bool well_typed_math(const ExprNode& node) {
    const MathFunction* function = find_math_function(node.text);
    if (function == nullptr || node.operands.size() != static_cast<size_t>(function->arity)) return false;
    const Type type = node.operands[0]->type;
    for (size_t k = 1; k < node.operands.size(); ++k)
        if (node.operands[k]->type != (node.text == "ldexp" ? Type::I32 : type)) return false;
    return is_float(type) && computes(type) && node.type == (node.text == "ilogb" ? Type::I32 : type);
}

/// Checks the body of one kernel or function.
class Validator {
public:
    Validator(std::string where, const Function* function) : where(std::move(where)), function(function) {}

    void admit(const Var& variable) { visible.insert(variable); }

    void check(const Block& block) {
        const size_t outer = scope.size();
        check_unscoped(block);
        close_scope(outer);
    }

private:
    /// What the statements around the current one allow.
    struct Context {
        bool in_loop = false;
        bool in_foreach = false;
        bool in_reduction = false;
    };

    std::string where;
    const Function* function;
    const Stmt* current = nullptr;
    VarSet visible, declared, indices;
    std::vector<Var> scope;
    Context context;

    void expect(bool holds, std::string_view what, const Expr& culprit = {}) const {
        if (holds) return;
        const std::string statement = to_text(only(*current));
        throw std::logic_error(fmt::format("{}: {}{}, in: {}", where, what,
                                           culprit ? " (" + to_text(culprit) + ")" : "",
                                           split_lines(statement).front()));
    }

    void declare(const Var& variable) {
        expect(!visible.contains(variable) && declared.insert(variable).second, variable->name + " is declared twice");
        visible.insert(variable);
        scope.push_back(variable);
    }

    void close_scope(size_t outer) {
        for (; scope.size() > outer; scope.pop_back()) visible.erase(scope.back());
    }

    void check_unscoped(const Block& block) {
        const Stmt* around = current;
        for (const Stmt& stmt : block) {
            current = &stmt;
            std::visit([&](const auto& node) { check(node); }, stmt.node);
        }
        current = around;
    }

    void check_visible(const Expr& access) const {
        const Storage storage = access->variable->storage;
        // A launcher's strides are sizes that the kernel does not list.
        const bool everywhere = storage == Storage::Table || (storage == Storage::Size && function == nullptr);
        expect(everywhere || visible.contains(access->variable), "a variable is out of scope", access);
        expect(access->type == access->variable->type, "an access differs in type from its variable", access);
    }

    void check_load(const Expr& load, bool is_target) {
        check_visible(load);
        const size_t rank = load->variable->rank();
        const bool has_value = load->access.border == Border::Value;
        if (load->operands.size() != rank + (has_value ? 1 : 0) && !(is_target && load->operands.size() == rank))
            expect(false, "the wrong number of indices for " + load->variable->name);
        for (const Expr& index : load->indices()) {
            check_value(index);
            expect(is_index(index->type), "an index is not an integer", load);
        }
        if (load->operands.size() > rank) check_as(load->operands.back(), load->type);
    }

    void check_arguments(const Function& callee, const std::vector<Expr>& arguments) {
        expect(arguments.size() == callee.parameters.size(), "the wrong number of arguments for " + callee.name);
        for (size_t k = 0; k < arguments.size(); ++k) {
            const Variable& parameter = *callee.parameters[k];
            const Expr& argument = arguments[k];
            if (parameter.rank() == 0 && parameter.storage != Storage::Buffer && parameter.direction == Direction::In) {
                check_as(argument, parameter.type);
                continue;
            }
            expect(argument->op == Op::Reference, "an argument must be a reference", argument);
            check_visible(argument);
            expect(argument->type == parameter.type && argument->variable->extents == parameter.extents,
                   "an argument differs from its parameter", argument);
        }
    }

    void check(const Expr& expr) {
        expect(expr->op != Op::Reference, "a reference is not an argument", expr);
        if (expr->op == Op::Load) return check_load(expr, false);
        if (expr->op == Op::Call) {
            expect(expr->type == expr->function->result, "a call differs in type from its function", expr);
            return check_arguments(*expr->function, expr->operands);
        }
        for (const Expr& operand : expr->operands) {
            if (expr->op == Op::Intrinsic && operand->op == Op::Reference)
                check_visible(operand);
            else
                check_value(operand);
        }
        if (expr->op == Op::Math ? well_typed_math(*expr) : well_typed(*expr)) return;
        const auto type_name = [](const Expr& operand) { return name_of(operand->type); };
        expect(false,
               fmt::format("{} cannot make {} from ({})", info(expr->op).name, name_of(expr->type),
                           join(expr->operands, ", ", type_name)),
               expr);
    }

    void check_value(const Expr& expr) {
        check(expr);
        expect(expr->type != Type::Void, "a value is void", expr);
    }

    void check_as(const Expr& expr, Type type) {
        check(expr);
        if (expr->type != type)
            expect(false, fmt::format("{} stands where {} must", name_of(expr->type), name_of(type)), expr);
    }

    void check_target(const Expr& target) {
        expect(target->op == Op::Load, "a target is not a place", target);
        check_load(target, true);
        expect(target->variable->storage != Storage::Table && !indices.contains(target->variable),
               "a table or a loop's index is stored to", target);
    }

    void open(const Axis& axis) {
        expect(is_index(axis.index->type), "a loop's index is not an integer");
        check_as(axis.begin, axis.index->type);
        check_as(axis.end, axis.index->type);
        declare(axis.index);
        indices.insert(axis.index);
    }

    void check_loop(std::span<const Axis> axes, const Block& body, Context inside) {
        const size_t outer = scope.size();
        for (const Axis& axis : axes) open(axis);
        const Context around = std::exchange(context, inside);
        check(body);
        context = around;
        close_scope(outer);
    }

    Context looping() const { return {true, context.in_foreach, context.in_reduction}; }

    void check(const Declare& node) {
        const Storage storage = node.variable->storage;
        expect(storage != Storage::Table, "a table is declared as a local");
        expect(storage != Storage::Buffer || (!function && !context.in_foreach), "a buffer is declared on a device");
        if (node.value) {
            expect(node.variable->rank() == 0, "an array is declared with a value");
            check_as(node.value, node.variable->type);
        }
        declare(node.variable);
    }
    void check(const Store& node) {
        check_target(node.target);
        check_as(node.value, node.target->type);
    }
    void check(const Evaluate& node) { check(node.value); }
    void check(const If& node) {
        check_as(node.condition, Type::Bool);
        check(node.then);
        check(node.otherwise);
    }
    void check(const For& node) {
        if (node.step) check_as(node.step, node.axis.index->type);
        check_loop({&node.axis, 1}, node.body, looping());
    }
    void check(const While& node) {
        check_as(node.condition, Type::Bool);
        check_loop({}, node.body, looping());
    }
    void check(const Break&) const { expect(context.in_loop, "there is no loop to leave"); }
    void check(const Continue&) const { expect(context.in_loop, "there is no loop to continue"); }
    void check(const Return& node) {
        expect(function != nullptr && !context.in_reduction, "a return is in a kernel or a reduction");
        if (node.value) check_as(node.value, function->result);
        expect(node.value || function->result == Type::Void, "a return has no value");
    }
    void check(const Foreach& node) {
        expect(!context.in_reduction, "a foreach is in a reduction");
        check_loop(node.axes, node.body, {.in_foreach = true});
    }
    void check(const Reduction& node) {
        check_unscoped(node.start);
        const Context around = std::exchange(context, {.in_foreach = context.in_foreach, .in_reduction = true});
        const size_t outer = scope.size();
        for (const Axis& axis : node.axes) open(axis);
        const size_t own = scope.size();
        check_unscoped(node.body);
        for (const auto& [total, term, kind] : node.accumulators) {
            expect(visible.contains(total), "a total is not declared");
            expect(std::ranges::count(std::span(scope).subspan(own), term) == 1, "a term is not declared by the body");
            expect(total->type == term->type && total->extents == term->extents, "a term differs from its total");
        }
        close_scope(outer);
        for (const Accumulator& accumulator : node.accumulators) {
            visible.insert(accumulator.term);
            scope.push_back(accumulator.term);
        }
        check(node.combine);
        close_scope(outer);
        context = around;
    }
    void check(const Require& node) {
        expect(!context.in_foreach, "a require is in a foreach");
        check_as(node.condition, Type::Bool);
    }
    void check(const Barrier&) const { expect(function != nullptr, "a barrier is in a launcher"); }
    void check(const Transfer& node) {
        check_target(node.to);
        expect(node.from->op == Op::Load, "a source is not a place", node.from);
        check_load(node.from, true);
        const Type held = (node.to->variable->storage == Storage::Buffer ? node.from : node.to)->type;
        const bool packs = held == Type::U32 || held == Type::U16;
        expect(node.count > 0 && (packs || node.to->type == node.from->type), "a transfer is empty or changes type");
    }
    void check(const Launch& node) {
        expect(node.kernel->group_limit > 0, "what is launched is not a device's kernel");
        check_as(node.groups, Type::I64);
        check_as(node.group_size, Type::I64);
        check_arguments(*node.kernel, node.arguments);
    }
};

} // namespace

void validate(const Kernel& kernel, std::string_view after) {
    const auto where = [&](const std::string& name) { return fmt::format("after {}, {} is broken", after, name); };
    Validator validator(where(kernel.name), nullptr);
    for (const Var& argument : kernel.arguments) {
        validator.admit(argument);
        for (const Var& buffer : memory_of(argument)) validator.admit(buffer);
    }
    for (const Var& temp : kernel.temps) validator.admit(temp);
    validator.check(kernel.body);

    for (const FunctionRef& function : called_functions(kernel.body)) {
        Validator inner(where(function->name), function.get());
        for (const Var& parameter : function->parameters) inner.admit(parameter);
        inner.check(function->body);
    }
}

} // namespace kgenc::ir
