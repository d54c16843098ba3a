// Values that are known at compile time, or at launch.
#include "codegen/check/expressions.hpp"
#include "codegen/check/limits.hpp"
#include "codegen/interpreter/interpreter.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind not_constant{"not-constant"};
constexpr DiagnosticKind constant_fault{"constant-fault"};
constexpr DiagnosticKind constant_too_slow{"constant-too-slow"};
constexpr DiagnosticKind bad_extent{"bad-extent"};
constexpr DiagnosticKind array_too_large{"array-too-large"};

/// A variable whose value only a run can tell, else null.
Var run_time_input(const Block& block) {
    for (const Var& variable : free_variables(block))
        if (variable->storage != Storage::Table) return variable;
    return {};
}

} // namespace

Expr fold_if_constant(Context& cx, Callback<Expr()> check) {
    Expr expr;
    Block block = cx.collect([&] { expr = check(); });
    if (block.empty() && expr->op == Op::Constant) return expr;
    const Var result = local("value", expr->type);
    block.emplace_back(Declare{result, expr});
    if (!run_time_input(block)) {
        const int64_t allowed = std::min(cx.folding_steps, limits::steps_per_fold);
        int64_t steps = allowed;
        const auto outcome = evaluate_constant(block, result, steps);
        cx.folding_steps -= allowed - std::max<int64_t>(steps, 0);
        if (const auto* elements = std::get_if<std::vector<Scalar>>(&outcome))
            return constant(expr->type, elements->front());
    }
    block.pop_back();
    append(*cx.block, std::move(block));
    return expr;
}

std::optional<std::vector<Scalar>> compute_constant(Context& cx, Block block, const Value& value, Type type,
                                                    const Extents& extents) {
    if (block.empty() && value.extents == extents)
        if (auto elements = constant_elements(value)) return elements;
    const Var result = local("value", type, extents);
    append(block, cx.collect([&] { initialise(cx, result, value); }));
    if (run_time_input(block)) return {};
    auto outcome = evaluate_constant(block, result, cx.constant_steps);
    const Failure* failure = std::get_if<Failure>(&outcome);
    if (failure == nullptr) return std::get<std::vector<Scalar>>(std::move(outcome));
    if (failure->kind == Failure::Kind::OutOfSteps)
        throw LimitPassed{
            {constant_too_slow, value.location,
             fmt::format("the module's constants take more than {} steps to compute", limits::constant_steps)}};
    std::vector<Note> notes;
    if (failure->location.file != nullptr && failure->location != value.location)
        notes.push_back({failure->location, "the fault is here"});
    fail(constant_fault, value.location, "this constant cannot be computed: " + failure->message, std::move(notes));
}

void fail_not_constant(const Block& block, const Value& value, std::string_view role) {
    Block whole = block;
    if (!value.is_list()) whole.emplace_back(Evaluate{value.expr});
    const Var input = run_time_input(whole);
    fail(not_constant, value.location,
         fmt::format("{} must be a constant{}", role,
                     input ? fmt::format(", but '{}' is known only at run time", input->name) : ""));
}

int64_t check_count(Context& cx, const syntax::Expr& expr, std::string_view role, int64_t most) {
    Value value{.location = expr.location};
    const Block block = cx.collect([&] { value.expr = as_index(cx, check_expr(cx, expr), role); });
    const auto elements = compute_constant(cx, block, value, Type::I64, {});
    if (!elements) fail_not_constant(block, value, role);
    const int64_t count = elements->front().integer();
    if (count < 1 || count > most)
        fail(bad_extent, expr.location, fmt::format("{} must be from 1 to {}, but this is {}", role, most, count));
    return count;
}

Extents check_extents(Context& cx, const std::vector<syntax::Extent>& extents, const Extents& given) {
    Extents sizes;
    int64_t elements = 1;
    for (const syntax::Extent& extent : extents) {
        if (sizes.size() == limits::extents)
            fail(array_too_large, extent.location, fmt::format("an array has at most {} extents", limits::extents));
        if (!extent.size && sizes.size() >= given.size())
            fail(bad_extent, extent.location, "'[]' needs an array value from which to take its size");
        sizes.push_back(extent.size ? check_count(cx, *extent.size, "an extent", limits::array_elements)
                                    : given[sizes.size()]);
        elements *= sizes.back();
        if (elements > limits::array_elements)
            fail(array_too_large, extent.location,
                 fmt::format("an array has at most {} elements", limits::array_elements));
    }
    return sizes;
}

Symbol constant_symbol(Context& cx, const syntax::Name& name, Type type, Extents extents,
                       std::vector<Scalar> elements) {
    cx.table_elements += std::ssize(elements);
    if (cx.table_elements > limits::table_elements)
        throw LimitPassed{
            {array_too_large, name.location,
             fmt::format("the module's tables have more than {} elements in all; pass large ones as buffers",
                         limits::table_elements)}};
    Symbol symbol{.kind = extents.empty() ? Symbol::Kind::Value : Symbol::Kind::Variable,
                  .name = name,
                  .read_only = "a constant"};
    if (extents.empty())
        symbol.value.expr = constant(type, elements.front());
    else
        symbol.variable = Var({.name = name.text,
                               .type = type,
                               .storage = Storage::Table,
                               .extents = std::move(extents),
                               .values = std::move(elements),
                               .location = name.location});
    return symbol;
}

Expr launch_expression(const Context& cx, const Expr& expr) {
    Expr result = substitute(expr, cx.launch_values);
    for (const Var& variable : variables_of(result))
        if (variable->storage == Storage::Local || variable->storage == Storage::Buffer) return {};
    return result;
}

Expr short_launch_expression(const Context& cx, const Expr& expr) {
    const Expr result = launch_expression(cx, expr);
    int nodes = 0;
    return !result || contains(result, [&](const Expr&) { return ++nodes > limits::launch_nodes; }) ? Expr() : result;
}

} // namespace kgenc::checker
