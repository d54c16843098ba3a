#include "codegen/analysis/prover/model.hpp"

#include "codegen/analysis/prover/integer_ops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/remove_returns.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::prover {
namespace {

using ir::Expr;
using ir::Op;
using ir::Type;
using ir::Var;

/// Calls are seen through until this many of the callees' expressions have been read.
constexpr int call_budget = 20'000;
/// A longer sum or condition is taken for data, so that time stays in proportion to the source.
constexpr size_t longest_sum = 24, largest_condition = 64;

bool is_tracked(Type type) { return type == Type::Bool || ir::is_integer(type); }

Wide integer_of(ir::Scalar value, Type type) { return type == Type::U64 ? Wide{value.bits} : Wide{value.integer()}; }

bool breaks_out(ir::Statements block) {
    return std::any_of(block.begin(), block.end(), [](const ir::Stmt& stmt) {
        const auto* branch = stmt.as<ir::If>();
        return stmt.is<ir::Break>() || (branch && (breaks_out(branch->then) || breaks_out(branch->otherwise)));
    });
}

/// Runs a body once, on symbols. A scalar that a loop assigns is unknown in each turn and afterwards.
class Walker {
public:
    Walker(Model& model, const ir::Block& body)
        : model(model), terms(model.terms), written(ir::written_variables(body)) {}

    void walk(const ir::Kernel& kernel) {
        for (const Var& size : kernel.sizes) terms.given(ir::load(size));
        for (const ir::Stmt& stmt : kernel.body) {
            const auto* requirement = stmt.as<ir::Require>();
            if (requirement == nullptr) {
                run(stmt);
            } else if (Formula holds = test(requirement->condition); terms.traits(holds).known_at_launch()) {
                model.required = std::move(model.required) && std::move(holds);
            }
        }
    }

    void walk(const ir::Function& function) {
        forget({function.parameters.begin(), function.parameters.end()});
        run(function.body);
    }

private:
    using Values = std::map<Var, Linear>;
    struct Branch {
        Formula falls_through;
        Values changes;
    };

    Model& model;
    Terms& terms;
    ir::VarSet written;
    Values values;
    std::vector<std::pair<Var, Linear>> overwritten; ///< so that a branch can be undone
    std::map<Var, std::vector<Linear>> shapes;
    std::map<Var, Interval> table_ranges;
    const Knowledge* known = nullptr;
    std::vector<const Loop*> loops;
    int calls_entered = 0, call_steps = 0;

    // Expressions

    Linear anything(Type type) { return is_tracked(type) ? terms.unknown(range_of(type)) : 0; }
    Formula undecided() { return terms.is_set(anything(Type::Bool)); }
    Formula bounded(Formula formula) { return formula.size() > largest_condition ? undecided() : std::move(formula); }

    void learn(const Formula& formula) {
        if (!formula.is_true()) known = &model.knowledge.emplace_back(Knowledge{formula, known});
    }

    template <class Action>
    auto given_that(const Formula& formula, const Action& action) {
        const Knowledge* before = known;
        learn(formula);
        auto result = action();
        known = before;
        return result;
    }

    std::vector<Linear> values_of(std::span<const Expr> exprs) {
        std::vector<Linear> all;
        for (const Expr& expr : exprs) all.push_back(value(expr));
        return all;
    }

    /// Notes the accesses in an expression, and gives its value if that is an integer or bool.
    Linear value(const Expr& expr) {
        if (calls_entered > 0) call_steps++;
        const Type type = expr->type;
        switch (expr->op) {
        case Op::Constant: return is_tracked(type) ? integer_of(expr->value, type) : 0;
        case Op::Reference: return 0;
        case Op::Load: return read(expr);
        case Op::Call: return call(expr);
        case Op::Select: {
            const Formula condition = test(expr->operands[0]);
            const Linear then = given_that(condition, [&] { return value(expr->operands[1]); });
            return terms.choice(condition, then, given_that(!condition, [&] { return value(expr->operands[2]); }));
        }
        default: break;
        }
        if (type == Type::Bool) return terms.choice(test(expr), 1, 0);
        const auto is_integral = [](const Expr& operand) { return is_tracked(operand->type); };
        if (!is_tracked(type) || !std::all_of(expr->operands.begin(), expr->operands.end(), is_integral)) {
            values_of(expr->operands);
            return anything(type);
        }
        const Linear result = unwrapped(expr, type);
        return result.terms.size() > longest_sum ? terms.unknown(terms.range(terms.wrap(result, type)))
                                                 : terms.wrap(result, type);
    }

    /// A value that differs from that of an integer operation by whole periods of its type.
    Linear unwrapped(const Expr& expr, Type type) {
        std::vector<Linear> operands;
        for (const Expr& operand : expr->operands) {
            const bool chained = is_ring_operation(expr->op) && is_ring_operation(operand->op);
            operands.push_back(chained ? unwrapped(operand, type) : value(operand));
        }
        if (expr->op == Op::Cast || expr->op == Op::Bitcast) return operands[0];
        if (expr->op == Op::Saturate)
            return terms.minimum(terms.maximum(operands[0], range_of(type).low), range_of(type).high);
        try {
            const Linear result = integer_operation(terms, expr->op, expr->operands[0]->type, operands);
            if (result.terms.size() <= 4 * longest_sum && magnitude(result.constant) < power_of_two(100)) return result;
        } catch (const TooComplex&) {
            return anything(type);
        }
        return anything(type);
    }

    Formula test(const Expr& expr) {
        const std::vector<Expr>& operands = expr->operands;
        switch (expr->op) {
        case Op::Constant:
        case Op::Load:
        case Op::Call:
        case Op::Select: return terms.is_set(value(expr));
        case Op::Check: return test(operands[0]);
        case Op::Not: return !test(operands[0]);
        case Op::And:
        case Op::Or: {
            const bool both = expr->op == Op::And;
            const Formula left = test(operands[0]);
            const Formula right = given_that(both ? left : !left, [&] { return test(operands[1]); });
            return bounded(both ? left && right : left || right);
        }
        default: break;
        }
        const std::vector<Linear> sides = values_of(operands);
        if (!is_tracked(operands[0]->type)) return undecided();
        if (ir::is_comparison(expr->op)) return terms.simplified(comparison(expr->op, sides[0], sides[1]));
        return expr->op == Op::Cast ? terms.is_set(sides[0]) : undecided();
    }

    Linear read(const Expr& expr) {
        const Var& variable = expr->variable;
        const bool is_given = variable->storage == ir::Storage::Size || variable->storage == ir::Storage::Value;
        if (ir::scalar_of(expr)) {
            if (!is_tracked(expr->type)) return 0;
            const auto found = values.find(variable);
            return found != values.end() ? found->second : is_given ? terms.given(expr) : anything(expr->type);
        }
        std::vector<Linear> indices = note(expr, false, ir::Combine::None);
        if (!is_tracked(expr->type)) return 0;
        // A view may share its pool with one that is written.
        if (variable->storage == ir::Storage::Local || variable->layout == ir::Layout::View ||
            written.contains(variable) || expr->access.border != ir::Border::None)
            return anything(expr->type);
        if (!plainly_within(indices, variable)) return terms.element(variable, indices, element_range(variable, true));
        const Expr fixed = fixed_element(variable, indices);
        if (fixed && is_given) return terms.given(fixed);
        if (fixed && fixed->op == Op::Constant) return value(fixed);
        return terms.element(variable, std::move(indices), element_range(variable, false));
    }

    /// Whether ranges alone keep the indices inside a fixed array.
    bool plainly_within(const std::vector<Linear>& indices, const Var& array) const {
        if (array->storage == ir::Storage::Buffer) return false;
        for (size_t k = 0; k < indices.size(); k++)
            if (!terms.range(indices[k]).within({0, array->extents[k] - 1})) return false;
        return true;
    }

    static Expr fixed_element(const Var& array, const std::vector<Linear>& indices) {
        std::vector<Expr> constants;
        for (const Linear& index : indices) {
            if (!index.is_constant()) return {};
            constants.push_back(ir::index(static_cast<int64_t>(index.constant)));
        }
        return ir::load(array, std::move(constants));
    }

    /// A read that strays gives 0.
    Interval element_range(const Var& array, bool may_stray) {
        if (array->values.empty()) return range_of(array->type);
        const auto [found, is_new] = table_ranges.try_emplace(array, Interval{Interval::endless, -Interval::endless});
        Interval& range = found->second;
        for (size_t k = 0; is_new && k < array->values.size(); k++) {
            const Wide element = integer_of(array->values[k], array->type);
            range = {std::min(range.low, element), std::max(range.high, element)};
        }
        return may_stray ? Interval{std::min<Wide>(range.low, 0), std::max<Wide>(range.high, 0)} : range;
    }

    /// Gives the indices.
    std::vector<Linear> note(const Expr& access, bool writes, ir::Combine combine) {
        const Var& array = access->variable;
        std::vector<Linear> indices = values_of(access->indices());
        if (access->operands.size() > indices.size())
            given_that(undecided(), [&] { return value(access->operands.back()); });
        if (calls_entered > 0) return indices;
        if (!shapes.contains(array)) {
            // What the dimensions themselves read is no part of the body.
            calls_entered++;
            shapes.emplace(array, values_of(ir::shape_of(*array)));
            calls_entered--;
        }
        model.sites.push_back({access, writes, combine, indices, shapes.at(array), known, loops});
        return indices;
    }

    Linear call(const Expr& expr) {
        const ir::Function& function = *expr->function;
        const std::vector<Linear> arguments = values_of(expr->operands);
        ir::VarSet results;
        for (size_t k = 0; k < arguments.size(); k++)
            if (function.parameters[k]->direction != ir::Direction::In) results.insert(expr->operands[k]->variable);
        forget(results);
        if (!is_tracked(function.result) || !results.empty() || call_steps > call_budget) return anything(expr->type);

        const size_t mark = overwritten.size();
        const Var result = ir::local("result", function.result);
        assign(result, anything(function.result));
        for (size_t k = 0; k < arguments.size(); k++) assign(function.parameters[k], arguments[k]);
        calls_entered++;
        run(ir::remove_returns(function.body, result));
        calls_entered--;
        overwritten.resize(mark);
        return values.at(result);
    }

    // Statements

    void assign(const Var& variable, Linear value) {
        if (!is_tracked(variable->type) || !variable->extents.empty() || variable->storage != ir::Storage::Local)
            return;
        const auto [place, is_new] = values.try_emplace(variable);
        if (!is_new) overwritten.emplace_back(variable, place->second);
        place->second = std::move(value);
    }

    void declare(const Var& variable, Linear value) {
        values.erase(variable);
        assign(variable, std::move(value));
    }

    void forget(const ir::VarSet& variables) {
        for (const Var& variable : variables)
            if (variable->rank() == 0) assign(variable, anything(variable->type));
    }

    /// Each gives the condition under which the next statement runs.
    Formula run(const ir::Block& block) {
        const Knowledge* before = known;
        Formula falls_through;
        for (const ir::Stmt& stmt : block) {
            const Formula goes_on = run(stmt);
            learn(goes_on);
            falls_through = std::move(falls_through) && goes_on;
        }
        known = before;
        return falls_through;
    }

    Formula run(const ir::Stmt& stmt) {
        if (const auto* branch = stmt.as<ir::If>()) return run(*branch);
        if (const auto* declaration = stmt.as<ir::Declare>()) {
            const Var& variable = declaration->variable;
            const bool is_set = declaration->zeroed || variable->rank() > 0;
            declare(variable, declaration->value ? value(declaration->value) : is_set ? 0 : anything(variable->type));
        } else if (const auto* store = stmt.as<ir::Store>()) {
            run(*store);
        } else if (const auto* requirement = stmt.as<ir::Require>()) {
            // The launcher cannot have checked what depends on data.
            const Formula holds = test(requirement->condition);
            if (!terms.traits(holds && facts_of(known)).data) learn(holds);
        } else if (const auto* reduction = stmt.as<ir::Reduction>()) {
            run(stmt, *reduction);
        } else if (stmt.is<ir::For>() || stmt.is<ir::While>() || stmt.is<ir::Foreach>()) {
            run_loop(stmt, *ir::blocks_of(stmt).front());
        } else {
            for (const Expr* expr : ir::expressions_of(stmt)) value(*expr);
        }
        if (stmt.is<ir::Break>() || stmt.is<ir::Continue>() || stmt.is<ir::Return>()) return truth(false);
        return ir::contains<ir::Return>(ir::only(stmt)) ? undecided() : truth(true);
    }

    void run(const ir::Store& store) {
        const Linear stored = value(store.value);
        if (const Var variable = ir::scalar_of(store.target))
            assign(variable, store.combine == ir::Combine::None ? stored : anything(variable->type));
        else
            note(store.target, true, store.combine);
    }

    /// Leaves the variables as they were.
    Branch try_branch(const Formula& condition, const ir::Block& block) {
        const size_t mark = overwritten.size();
        Branch branch{given_that(condition, [&] { return run(block); })};
        for (; overwritten.size() > mark; overwritten.pop_back()) {
            auto& [variable, before] = overwritten.back();
            branch.changes.emplace(variable, std::exchange(values.at(variable), std::move(before)));
        }
        return branch;
    }

    Formula run(const ir::If& stmt) {
        const Formula condition = test(stmt.condition);
        Branch then = try_branch(condition, stmt.then), otherwise = try_branch(!condition, stmt.otherwise);
        for (const auto& change : then.changes) otherwise.changes.emplace(change.first, values.at(change.first));
        const Formula took_then = otherwise.falls_through.is_false() ? truth(true)
                                  : then.falls_through.is_false()    ? truth(false)
                                                                     : condition;
        for (const auto& [variable, second] : otherwise.changes) {
            const Linear& first = then.changes.emplace(variable, values.at(variable)).first->second;
            assign(variable,
                   variable->type == Type::Bool
                       ? terms.choice(bounded(either(took_then, terms.is_set(first), terms.is_set(second))), 1, 0)
                       : terms.choice(took_then, first, second));
        }
        return bounded(either(condition, then.falls_through, otherwise.falls_through));
    }

    static Formula either(const Formula& condition, const Formula& then, const Formula& otherwise) {
        if (then == otherwise) return then;
        if (then.is_true()) return condition || otherwise;
        if (otherwise.is_true()) return !condition || then;
        return (condition && then) || (!condition && otherwise);
    }

    void run_loop(const ir::Stmt& stmt, const ir::Block& body) {
        const Knowledge* before = known;
        Loop& loop = model.loops.emplace_back(Loop{.parallel = stmt.is<ir::Foreach>(), .boundary = terms.next()});
        for (const ir::Axis& axis : ir::axes_of(stmt)) {
            const Linear first = value(axis.begin), last = value(axis.end) - 1;
            if (loop.indices.empty()) loop.boundary = terms.next();
            const Linear index = Linear::of(loop.indices.emplace_back(terms.index(axis.index->name, first, last)));
            declare(axis.index, index);
            learn(between(index, first, last));
        }
        loop.known = known;
        loops.push_back(&loop);
        const ir::VarSet changed = ir::written_variables(body);
        forget(changed);
        if (const auto* repeat = stmt.as<ir::While>()) learn(test(repeat->condition));
        // Whether a turn happens at all then depends on the earlier ones.
        if (stmt.is<ir::While>() || breaks_out(body) || ir::contains<ir::Return>(body)) learn(undecided());
        run(body);
        forget(changed);
        loops.pop_back();
        known = before;
    }

    void run(const ir::Stmt& stmt, const ir::Reduction& reduction) {
        run(reduction.start);
        ir::VarSet parts = ir::written_variables(reduction.combine);
        for (const ir::Accumulator& accumulator : reduction.accumulators)
            parts.insert({accumulator.total, accumulator.term});
        forget(parts);
        run_loop(stmt, reduction.body);
        // It also merges partial totals, so it knows nothing of the axes or the terms.
        forget(parts);
        given_that(undecided(), [&] { return run(reduction.combine); });
        forget(parts);
    }
};

} // namespace

Formula facts_of(const Knowledge* known) {
    Formula all;
    for (; known != nullptr; known = known->outer) all = std::move(all) && known->formula;
    return all;
}

ir::Border Site::border(size_t position) const {
    return writes || position >= array()->dimensions.size() ? ir::Border::None : access->access.border;
}

Model::Model(const ir::Kernel& kernel) { Walker(*this, kernel.body).walk(kernel); }

Model::Model(const ir::Function& function) { Walker(*this, function.body).walk(function); }

} // namespace kgenc::prover
