#include "runner/sizes.hpp"

#include "codegen/interpreter/interpreter.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

namespace kgenc {
namespace {

std::vector<ir::Var> unknowns_of(const ir::Expr& expr, const Values& values) {
    std::vector<ir::Var> unknowns;
    for (const ir::Var& variable : ir::variables_of(expr))
        if (variable->storage != ir::Storage::Table && !values.contains(variable)) unknowns.push_back(variable);
    return unknowns;
}

/// What one axis of a given array says.
struct Equation {
    const Slot* slot;
    Shape given;
    ir::Expr dimension;
    int64_t length;
};

/// The least size at which a dimension that only rises, or only falls, reaches its length.
int64_t first_reaching(const Equation& equation, const ir::Var& size, Values values) {
    const auto side = [&](int64_t candidate) {
        set_size(values, size, candidate);
        return value_of(equation.dimension, values).value_or(0) <=> equation.length;
    };
    const auto start = side(0);
    if (std::is_eq(start)) return 0;
    int64_t low = 0, high = 1;
    for (; high < ir::largest_size && side(high) == start; high *= 2) low = high;
    while (high - low > 1) (side((low + high) / 2) == start ? low : high) = (low + high) / 2;
    return high;
}

class Solver {
public:
    Solver(const ir::Kernel& kernel, Inputs& inputs) : slots(slots_of(kernel)), values(inputs.values) {
        for (const Slot& slot : slots)
            if (const auto found = inputs.buffers.find(slot.buffer); found != inputs.buffers.end())
                if (found->second.array) add_equations(slot, found->second.array);
    }

    void solve() {
        // Plain names go first: they cannot be ambiguous.
        for (const Equation& equation : equations)
            if (equation.dimension->op == ir::Op::Load) solve_one(equation);
        for (bool progress = true; progress;) {
            progress = false;
            for (const Equation& equation : equations) progress |= solve_one(equation);
        }
        for (const Equation& equation : equations) {
            const auto length = value_of(equation.dimension, values);
            if (length && *length != equation.length) fail(*equation.slot, equation.given, mismatch(equation, *length));
        }
    }

private:
    void add_equations(const Slot& slot, const Array& array) {
        const std::vector<ir::Expr> declared = ir::shape_of(*slot.buffer);
        const Shape shape = slot.is_pool() ? Shape{array.size()} : array.shape;
        // A bare `[]` has no way to show its shape.
        if (shape == Shape{0} && declared.size() > 1) return;
        if (shape.size() != declared.size())
            fail(slot, shape, fmt::format("needs {} {}", declared.size(), declared.size() == 1 ? "axis" : "axes"));
        for (size_t k = 0; k < shape.size(); k++) equations.push_back({&slot, shape, declared[k], shape[k]});
    }

    bool solve_one(const Equation& equation) {
        const std::vector<ir::Var> unknowns = unknowns_of(equation.dimension, values);
        if (unknowns.size() != 1 || unknowns[0]->storage != ir::Storage::Size) return false;
        const ir::Var& size = unknowns[0];
        const auto fits = [&](int64_t candidate) {
            Values trial = values;
            set_size(trial, size, candidate);
            return value_of(equation.dimension, trial) == equation.length;
        };
        const int64_t solution =
            equation.dimension->op == ir::Op::Load ? equation.length : first_reaching(equation, size, values);
        if (!fits(solution))
            fail(*equation.slot, equation.given,
                 fmt::format("has no {} for which {} is {}", size->name, ir::to_text(equation.dimension),
                             equation.length));
        if (fits(solution + 1)) return false;
        set_size(values, size, solution);
        origins[size] = equation.slot->name;
        return true;
    }

    std::string mismatch(const Equation& equation, int64_t length) const {
        const std::string known = join(ir::variables_of(equation.dimension), ", ", [&](const ir::Var& variable) {
            const auto origin = origins.find(variable);
            const auto value = values.find(variable);
            if (value == values.end() || value->second.size() != 1) return variable->name;
            return fmt::format("{} = {}{}", variable->name, value->second[0].integer(),
                               origin == origins.end() ? " as given" : " from the shape of '" + origin->second + "'");
        });
        return fmt::format("needs {} where it has {}{}", length, equation.length,
                           known.empty() ? "" : ", since " + known);
    }

    [[noreturn]] static void fail(const Slot& slot, const Shape& given, const std::string& reason) {
        throw UserError(fmt::format("argument '{}' has shape {}, but '{}' {}", slot.name, to_text(given),
                                    ir::declaration_text(*slot.argument), reason));
    }

    std::vector<Slot> slots;
    Values& values;
    std::vector<Equation> equations;
    std::map<ir::Var, std::string> origins;
};

} // namespace

std::optional<int64_t> value_of(const ir::Expr& expr, const Values& values) {
    if (!unknowns_of(expr, values).empty()) return std::nullopt;
    const auto value = evaluate(expr, {.values = values});
    return value ? std::optional(value->integer()) : std::nullopt;
}

void solve_sizes(const ir::Kernel& kernel, Inputs& inputs) { Solver(kernel, inputs).solve(); }

ir::VarSet needed_values(const ir::Kernel& kernel) {
    ir::VarSet needed = ir::free_variables(kernel.body);
    std::vector<ir::Var> buffers = kernel.temps;
    for (const Slot& slot : slots_of(kernel))
        if (slot.used) buffers.push_back(slot.buffer);
    for (const ir::Var& buffer : buffers)
        for (const ir::Expr& dimension : buffer->dimensions) needed.merge(ir::variables_of(dimension));
    return needed;
}

void complete_sizes(const ir::Kernel& kernel, Values& values) {
    const ir::VarSet needed = needed_values(kernel);
    for (const ir::Var& size : kernel.sizes) {
        if (values.contains(size)) continue;
        if (needed.contains(size))
            throw UserError(fmt::format("the size '{0}' does not follow from the inputs; give {0}=VALUE", size->name));
        set_size(values, size, 0);
    }
}

Shape shape_for(const Slot& slot, const Values& values) {
    Shape shape;
    for (const ir::Expr& dimension : ir::shape_of(*slot.buffer)) {
        if (const auto unknowns = unknowns_of(dimension, values); !unknowns.empty())
            throw UserError(fmt::format("the size '{0}' of '{1}' does not follow from the inputs; give {0}=VALUE",
                                        unknowns[0]->name, slot.name));
        const auto length = value_of(dimension, values);
        if (!length || *length < 0 || *length > ir::largest_size)
            throw UserError(fmt::format("the dimension {} of '{}' is {}", ir::to_text(dimension), slot.name,
                                        !length       ? "a division by zero"
                                        : *length < 0 ? fmt::format("negative ({})", *length)
                                                      : "too large"));
        shape.push_back(*length);
    }
    return shape;
}

} // namespace kgenc
