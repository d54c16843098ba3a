#include "codegen/passes/tabulate.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/interpreter/interpreter.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>
#include <bit>

namespace kgenc::ir {
namespace {

constexpr int64_t entries = 256, most_steps = 1'000'000;
/// A look-up takes two or three operations.
constexpr int64_t least_cost = 4, float_cost = 4;
/// A table that each launch fills must save more.
constexpr int64_t least_launch_cost = 12;
constexpr size_t most_tables = 8;

/// What a value is a function of.
struct Source {
    enum Kind : uint8_t { Nothing, One, Many } kind = Nothing;
    Expr input;
    int64_t cost = 0;
    bool uses_library = false;
    bool uses_values = false;    ///< from outside the block
    bool takes_any_input = true; ///< harmlessly, even one that the kernel never meets
};

int64_t own_cost(const Expr& expr) {
    if (expr->op == Op::Call) return cost_of(expr->function->body);
    if (is_float(expr->type)) return float_cost;
    if (is_division(expr->op)) return std::has_single_bit(expr->operands[1]->value.bits) ? 1 : float_cost;
    if (expr->op == Op::Saturate || expr->op == Op::RoundShift) return 2;
    return expr->op == Op::Cast ? 0 : 1;
}

bool calls_library(const Expr& expr) {
    if (expr->op == Op::Call)
        return contains_expr(expr->function->body, [](const Expr& part) { return calls_library(part); });
    return expr->op == Op::Math && find_math_function(expr->text)->ulp != 0;
}

bool takes_any_operands(const Expr& expr) {
    if (expr->op == Op::Load || expr->op == Op::Check) return false;
    if (is_division(expr->op) && is_integer(expr->type)) return constant_value(expr->operands[1]) > 0;
    if (expr->op != Op::Call) return true;
    const auto may_not_end = [](const FunctionRef& function) { return contains_open_loop(function->body); };
    return !can_fault(expr) && std::ranges::none_of(called_functions(Block{Evaluate{expr}}), may_not_end);
}

class Tabulator {
public:
    Tabulator(const Block& block, const VarSet& axes, const VarSet& unstable, std::vector<LaunchTable>* launch_tables,
              Tabulated which)
        : axes(axes), launch_tables(launch_tables), which(which), changing(written_variables(block)),
          declared(declared_variables(block)) {
        // A buffer that only the last statement writes is the same at every read.
        const bool writes_last = !block.empty() && block.back().is<Store>() &&
                                 buffers_among(written_variables(Statements(block).first(block.size() - 1))).empty();
        if (writes_last)
            std::erase_if(changing, is_buffer);
        else
            changing.insert(unstable.begin(), unstable.end());
    }

    void run(Block& block) {
        for (Stmt& stmt : block) {
            const auto* declaration = stmt.as<Declare>();
            if (declaration && declaration->value && !changing.contains(declaration->variable))
                if (const Source source = source_of(declaration->value); source.kind != Source::Many) {
                    locals[declaration->variable] = source;
                    definitions.push_back(stmt);
                    continue;
                }
            for (Expr* expr : expressions_of(stmt)) *expr = replace(*expr);
            for (Block* inner : blocks_of(stmt)) run(*inner);
        }
    }

private:
    const VarSet& axes;
    std::vector<LaunchTable>* launch_tables;
    Tabulated which;
    VarSet changing, declared;
    std::map<Var, Source> locals;
    Block definitions;
    std::map<const ExprNode*, std::pair<Expr, Source>> sources;
    std::vector<std::pair<Expr, Expr>> replaced;

    bool is_input(const Expr& load) const {
        if ((load->type != Type::I8 && load->type != Type::U8) || mentions(load, changing) || can_fault(load))
            return false;
        if (scalar_of(load)) return declared.contains(load->variable);
        const VarSet used = variables_of(load);
        return is_buffer(load->variable) && std::ranges::includes(used, axes, std::less<>());
    }

    Source source_of_variable(const Expr& expr) const {
        const Var& variable = expr->variable;
        if (const auto found = locals.find(variable); found != locals.end()) return found->second;
        if (expr->op == Op::Load && is_input(expr)) return {Source::One, expr};
        const bool is_given = !is_buffer(variable) && !declared.contains(variable) && !axes.contains(variable);
        if (launch_tables && is_given &&
            std::ranges::all_of(expr->operands, [](const Expr& at) { return at->op == Op::Constant; }) &&
            !can_fault(expr))
            return {.uses_values = true};
        return {Source::Many};
    }

    Source find_source(const Expr& expr) {
        if (expr->op == Op::Constant) return {};
        if (expr->variable && expr->variable->storage != Storage::Table) return source_of_variable(expr);
        if (expr->op > Op::IsFinite) return {Source::Many};
        Source all{
            .cost = own_cost(expr), .uses_library = calls_library(expr), .takes_any_input = takes_any_operands(expr)};
        for (const Expr& operand : expr->operands) {
            const Source one = source_of(operand);
            if (one.kind == Source::Many || (one.input && all.input && !same(one.input, all.input)))
                return {Source::Many};
            all.uses_values = all.uses_values || one.uses_values;
            all.takes_any_input = all.takes_any_input && one.takes_any_input;
            if (!one.input) continue;
            all.uses_library = all.uses_library || one.uses_library;
            // The look-up reads its input whatever the condition, which may be all that keeps the read in range.
            if (short_circuits(expr->op) && !all.input && &operand != expr->operands.data() && !scalar_of(one.input))
                return {Source::Many};
            all.kind = Source::One;
            all.input = one.input;
            all.cost = std::min(all.cost + one.cost, most_steps);
        }
        return all;
    }

    Source source_of(const Expr& expr) {
        if (const auto found = sources.find(expr.get()); found != sources.end()) return found->second.second;
        return sources.emplace(expr.get(), std::pair(expr, find_source(expr))).first->second.second;
    }

    /// Stores the result for the input `at` in `table`.
    Block entry_of(const Var& table, const Var& at, const Expr& expr, const Expr& input) const {
        const auto for_entry = [&](Block block) {
            rewrite_exprs(block,
                          [&](const Expr& part) { return same(part, input) ? cast(input->type, load(at)) : part; });
            return block;
        };
        // The input goes first, so that what only its indices need is left out.
        Block body = for_entry({Store{load(table, {load(at)}), expr}});
        for (auto definition = definitions.rbegin(); definition != definitions.rend(); ++definition)
            if (free_variables(body).contains(definition->as<Declare>()->variable))
                body.insert(body.begin(), for_entry({*definition})[0]);
        // Proofs held only for the inputs that can occur.
        rewrite_exprs(body, [&](const Expr& part) {
            if (part->op != Op::Load || part->variable->storage != Storage::Table) return without_proof(part);
            ExprNode node = *part;
            node.access.unproved = (1U << part->operands.size()) - 1;
            return make(std::move(node));
        });
        return clone(std::move(body));
    }

    /// Null if any input faults or takes too long.
    Var constant_table(const Expr& expr, const Expr& input) const {
        const Var at = local("at", Type::I64), results = local("results", expr->type, {entries});
        int64_t steps = most_steps;
        auto found = evaluate_constant(
            {Declare{results}, For{{at, index(0), index(entries)}, entry_of(results, at, expr, input)}}, results,
            steps);
        auto* values = std::get_if<std::vector<Scalar>>(&found);
        if (!values) return {};
        return Var({.name = "of_" + input->variable->name,
                    .type = expr->type,
                    .storage = Storage::Table,
                    .extents = {entries},
                    .values = std::move(*values)});
    }

    Var launch_table(const Expr& expr, const Expr& input) const {
        const Var at = local("entry", Type::I64);
        Var table({.name = "of_" + input->variable->name,
                   .type = expr->type,
                   .storage = Storage::Buffer,
                   .dimensions = {index(entries)},
                   .direction = Direction::InOut});
        launch_tables->push_back({table, {at, index(0), index(entries)}, entry_of(table, at, expr, input)});
        return table;
    }

    Expr replace(const Expr& expr) {
        const Source source = source_of(expr);
        const bool is_filled = source.uses_values || which == Tabulated::Curves;
        const bool is_costly = which == Tabulated::Curves
                                   ? source.uses_library && is_integer(expr->type) && bytes_of(expr->type) == 1
                                   : source.cost >= (is_filled ? least_launch_cost : least_cost);
        const bool is_worth_it = is_costly && (!is_filled || source.takes_any_input);
        if (source.kind == Source::One && is_worth_it) {
            for (const auto& [original, lookup] : replaced)
                if (same(original, expr)) return lookup;
            if (replaced.size() == most_tables) return expr;
            const Var table = is_filled ? launch_table(expr, source.input) : constant_table(expr, source.input);
            return replaced
                .emplace_back(expr, table ? load(table, {cast(Type::I64, cast(Type::U8, source.input))}) : expr)
                .second;
        }
        if ((source.kind != Source::Many && !source.uses_values) || expr->operands.empty()) return expr;
        std::vector<Expr> operands;
        for (const Expr& operand : expr->operands) operands.push_back(replace(operand));
        return with_operands(expr, std::move(operands));
    }
};

} // namespace

void tabulate(Block& block, const VarSet& axes, const VarSet& unstable, std::vector<LaunchTable>* launch_tables,
              Tabulated which) {
    Tabulator(block, axes, unstable, launch_tables, which).run(block);
}

} // namespace kgenc::ir
