#include "codegen/passes/tabulate.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/interpreter/interpreter.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

constexpr int64_t entries = 256, most_steps = 1'000'000;
/// A look-up takes two or three operations.
constexpr int64_t least_cost = 4, float_cost = 4;
constexpr size_t most_tables = 8;

/// What a value is a function of.
struct Source {
    enum Kind : uint8_t { Nothing, One, Many } kind = Nothing;
    Expr input;
    int64_t cost = 0;
};

int64_t own_cost(const Expr& expr) {
    if (expr->op == Op::Call) return cost_of(expr->function->body);
    if (is_float(expr->type) || is_division(expr->op)) return float_cost;
    if (expr->op == Op::Saturate || expr->op == Op::RoundShift) return 2;
    return expr->op == Op::Cast ? 0 : 1;
}

class Tabulator {
public:
    Tabulator(const Block& block, const VarSet& axes, const VarSet& unstable)
        : axes(axes), changing(written_variables(block)), declared(declared_variables(block)) {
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

    Source find_source(const Expr& expr) {
        if (expr->op == Op::Constant) return {};
        if (expr->variable && expr->variable->storage != Storage::Table) {
            if (const auto found = locals.find(expr->variable); found != locals.end()) return found->second;
            return expr->op == Op::Load && is_input(expr) ? Source{Source::One, expr} : Source{Source::Many};
        }
        if (expr->op > Op::IsFinite) return {Source::Many};
        Source all{.cost = own_cost(expr)};
        for (const Expr& operand : expr->operands) {
            const Source one = source_of(operand);
            if (one.kind == Source::Many || (one.input && all.input && !same(one.input, all.input)))
                return {Source::Many};
            if (one.input) all = {Source::One, one.input, std::min(all.cost + one.cost, most_steps)};
        }
        return all;
    }

    Source source_of(const Expr& expr) {
        if (const auto found = sources.find(expr.get()); found != sources.end()) return found->second.second;
        return sources.emplace(expr.get(), std::pair(expr, find_source(expr))).first->second.second;
    }

    /// Null if any input faults or takes too long.
    Expr look_up(const Expr& expr, const Expr& input) const {
        const Var at = local("at", Type::I64), results = local("results", expr->type, {entries});
        Block body{Store{load(results, {load(at)}), expr}};
        for (auto definition = definitions.rbegin(); definition != definitions.rend(); ++definition)
            if (free_variables(body).contains(definition->as<Declare>()->variable))
                body.insert(body.begin(), *definition);
        rewrite_exprs(body, [&](const Expr& part) { return same(part, input) ? cast(input->type, load(at)) : part; });
        int64_t steps = most_steps;
        auto found =
            evaluate_constant({Declare{results}, For{{at, index(0), index(entries)}, std::move(body)}}, results, steps);
        auto* values = std::get_if<std::vector<Scalar>>(&found);
        if (!values) return {};
        const Var table({.name = "of_" + input->variable->name,
                         .type = expr->type,
                         .storage = Storage::Table,
                         .extents = {entries},
                         .values = std::move(*values)});
        return load(table, {cast(Type::I64, cast(Type::U8, input))});
    }

    Expr replace(const Expr& expr) {
        const Source source = source_of(expr);
        if (source.kind == Source::One && source.cost >= least_cost) {
            for (const auto& [original, lookup] : replaced)
                if (same(original, expr)) return lookup;
            if (replaced.size() == most_tables) return expr;
            const Expr lookup = look_up(expr, source.input);
            return replaced.emplace_back(expr, lookup ? lookup : expr).second;
        }
        if (source.kind != Source::Many || expr->operands.empty()) return expr;
        std::vector<Expr> operands;
        for (const Expr& operand : expr->operands) operands.push_back(replace(operand));
        return with_operands(expr, std::move(operands));
    }
};

} // namespace

void tabulate(Block& block, const VarSet& axes, const VarSet& unstable) { Tabulator(block, axes, unstable).run(block); }

} // namespace kgenc::ir
