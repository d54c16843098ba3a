#include "codegen/analysis/effects.hpp"

#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

bool contains_through_calls(Statements block, Callback<bool(const Expr&)> test) {
    if (contains_expr(block, test)) return true;
    const std::vector<FunctionRef> functions = called_functions(block);
    return std::any_of(functions.begin(), functions.end(),
                       [&](const FunctionRef& function) { return contains_expr(function->body, test); });
}

bool contains_through_calls(const Expr& expr, Callback<bool(const Expr&)> test) {
    return contains(expr, [&](const Expr& part) {
        return test(part) || (part->op == Op::Call && contains_through_calls(part->function->body, test));
    });
}

int64_t capped_product(int64_t a, int64_t b) { return b != 0 && a > largest_size / b ? largest_size : a * b; }

class CostModel {
public:
    bool is_tiled = false;

    int64_t of(Statements block) {
        constexpr int64_t unknown_trips = 64;
        int64_t total = 0;
        for (const Stmt& stmt : block) {
            for (const Expr* root : expressions_of(stmt)) total += of_tree(*root);
            const int64_t trips = stmt.is<While>() ? unknown_trips : trip_count(axes_of(stmt)).value_or(unknown_trips);
            for (const Block* inner : blocks_of(stmt)) total += capped_product(of(*inner), trips);
            total = std::min(total, largest_size);
        }
        return total;
    }

private:
    std::map<FunctionRef, int64_t> functions;

    int64_t of_tree(const Expr& expr) {
        int64_t total = of(expr);
        for (const Expr& operand : expr->operands) total += of_tree(operand);
        const auto is_sum = [](const Expr& at) {
            return !touches_buffers(at) && !at->contents.call &&
                   !at->ops.has_any(OpSet::between(Op::Divide, Op::Modulo));
        };
        const bool is_held = is_tiled && is_buffer(expr->variable) && std::ranges::all_of(expr->operands, is_sum);
        return is_held ? std::min<int64_t>(total, 2) : total;
    }

    int64_t of(const Expr& expr) {
        constexpr int64_t library_call = 12, division = 8;
        switch (expr->op) {
        case Op::Constant:
        case Op::Reference:
        case Op::Cast: return 0;
        case Op::Load: return is_buffer(expr->variable) ? 1 : 0;
        case Op::Math: return find_math_function(expr->text)->ulp == 0 ? 2 : library_call;
        case Op::Call:
            if (!functions.contains(expr->function)) functions[expr->function] = of(expr->function->body);
            return std::min<int64_t>(functions[expr->function], INT32_MAX);
        default: return is_division(expr->op) ? division : 1;
        }
    }
};

} // namespace

bool can_fault(const Expr& expr) {
    if (expr->contents.fault || !expr->contents.call) return expr->contents.fault;
    return (expr->op == Op::Call && can_fault(expr->function->body)) ||
           std::ranges::any_of(expr->operands, [](const Expr& operand) { return can_fault(operand); });
}

bool can_fault(Statements block) {
    const auto faults = [](Statements own) {
        return contains_root(own, [](const Expr& root) { return root->contents.fault; });
    };
    return faults(block) || std::ranges::any_of(called_functions(block),
                                                [&](const FunctionRef& called) { return faults(called->body); });
}

bool touches_buffers(Statements block) {
    return contains_root(block, [](const Expr& root) { return touches_buffers(root); });
}

VarSet buffers_among(const VarSet& variables) {
    VarSet buffers = variables;
    std::erase_if(buffers, [](const Var& variable) { return !is_buffer(variable); });
    return buffers;
}

bool intersect(const VarSet& a, const VarSet& b) {
    return std::any_of(a.begin(), a.end(), [&](const Var& variable) { return b.contains(variable); });
}

bool needs_device(const Expr& expr) {
    return contains_through_calls(expr, [](const Expr& part) { return part->op == Op::Math || part->precise; });
}

bool has_slow_arithmetic(Statements block) {
    return contains_through_calls(block, [](const Expr& part) {
        return part->op == Op::Math || (part->op == Op::Divide && is_float(part->type));
    });
}

const Reduction* nested_total(const Reduction& outer) {
    if (outer.accumulators.size() != 1 || outer.body.empty() || outer.body.size() > 2) return nullptr;
    const auto* inner = outer.body[0].as<Reduction>();
    if (!inner || inner->accumulators.size() != 1) return nullptr;
    const Accumulator &own = outer.accumulators[0], &other = inner->accumulators[0];
    const auto* copy = outer.body.back().as<Declare>();
    const bool is_term =
        outer.body.size() == 1 ? own.term == other.total : copy && copy->value && scalar_of(copy->value) == other.total;
    return is_term && own.kind != Combine::None && own.kind == other.kind ? inner : nullptr;
}

VarSet indices_of(std::span<const Axis> axes) {
    VarSet indices;
    for (const Axis& axis : axes) indices.insert(axis.index);
    return indices;
}

bool runs_to(const Axis& axis, const Expr& size) { return is_constant(axis.begin, 0) && same(axis.end, size); }

bool is_plainly_inside(const Expr& at, const Expr& size, std::span<const Axis> axes) {
    const auto axis = std::ranges::find(axes, scalar_of(at), &Axis::index);
    return axis != axes.end() ? runs_to(*axis, size)
                              : constant_value(at) >= 0 && constant_value(at) < constant_value(size);
}

bool may_be_empty(const Variable& buffer, std::span<const Axis> axes) {
    return std::ranges::any_of(buffer.dimensions, [&](const Expr& size) {
        return constant_value(size).value_or(0) < 1 &&
               std::ranges::none_of(axes, [&](const Axis& axis) { return runs_to(axis, size); });
    });
}

std::optional<int64_t> trip_count(std::span<const Axis> axes) {
    int64_t count = 1;
    for (const Axis& axis : axes) {
        const auto begin = constant_value(axis.begin), end = constant_value(axis.end);
        if (!begin || !end) return {};
        int64_t length = 0;
        if (*end > *begin && __builtin_sub_overflow(*end, *begin, &length)) length = largest_size;
        count = capped_product(count, length);
    }
    return count;
}

int64_t cost_of(Statements block) { return CostModel().of(block); }

int64_t cost_in_tile(Statements block) {
    CostModel model;
    model.is_tiled = true;
    return model.of(block);
}

bool is_invariant(const Expr& expr, const VarSet& changing) {
    return !touches_buffers(expr) && !mentions(expr, changing) && !can_fault(expr);
}

bool is_known(std::span<const Axis> axes, const VarSet& changing) {
    const auto known = [&](const Expr& bound) { return is_invariant(bound, changing) && !needs_device(bound); };
    return std::all_of(axes.begin(), axes.end(),
                       [&](const Axis& axis) { return known(axis.begin) && known(axis.end); });
}

VarSet changed_variables(Statements block) {
    VarSet changed = declared_variables(block);
    changed.merge(written_variables(block));
    return changed;
}

VarSet with_aliases(VarSet buffers, const Kernel& kernel) {
    const VarSet given = buffers;
    for (const InPlace& pair : kernel.in_place) {
        if (given.contains(pair.first)) buffers.insert(pair.second);
        if (given.contains(pair.second)) buffers.insert(pair.first);
    }
    // A pool stands for its view once views are lowered.
    const auto is_view = [](const Var& buffer) { return buffer->layout == Layout::View; };
    const bool any_view = std::any_of(kernel.arguments.begin(), kernel.arguments.end(), [&](const Var& argument) {
        return is_view(argument) && (given.contains(argument) || given.contains(argument->pool));
    });
    for (const Var& argument : kernel.arguments)
        if (any_view && is_view(argument)) buffers.insert({argument, argument->pool});
    return buffers;
}

} // namespace kgenc::ir
