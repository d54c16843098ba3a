#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"
#include "codegen/passes/narrow.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/remove_returns.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::ir {

/// Whether made-up arguments could make it fault, or run for long.
bool Vectoriser::needs_mask(const Function& function) {
    const std::vector<FunctionRef> callees = called_functions(function.body);
    return can_fault(function.body) || contains_open_loop(function.body) ||
           std::any_of(callees.begin(), callees.end(),
                       [&](const auto& callee) { return contains_open_loop(callee->body); });
}

FunctionRef Vectoriser::vector_function(const FunctionRef& function, const std::vector<bool>& varying) {
    const auto [entry, is_new] = functions.vectorised.try_emplace({function, bytes, varying});
    if (!is_new && !entry->second) throw TooWide{};
    if (!is_new) return entry->second;

    // A call saves every vector register, and loads its constants again.
    constexpr int64_t costliest_inlined = 64;
    Function result{.name = function->name + "_lanes",
                    .comment = function->comment,
                    .location = function->location,
                    .inlined = function->inlined || cost_of(function->body) <= costliest_inlined};
    const VarSet written = written_variables(function->body);
    std::vector<Var> parameters = function->parameters;
    VarSet seeds;
    Block body;
    for (size_t k = 0; k < parameters.size(); k++) {
        if (varying[k]) {
            seeds.insert(parameters[k]);
        } else if (written.contains(parameters[k])) {
            // It may come to vary, so it needs a declaration of its own.
            parameters[k] = Var(*parameters[k]);
            body.emplace_back(Declare{function->parameters[k], load(parameters[k])});
        }
    }
    Expr value;
    Block own = function->body;
    if (function->result != Type::Void && own.back().is<Return>() &&
        !contains<Return>(Statements(own).first(own.size() - 1))) {
        value = own.back().as<Return>()->value;
        own.pop_back();
    } else if (function->result != Type::Void) {
        value = declare(body, "result", number(function->result, 0));
    }
    append(body, remove_returns(std::move(own), value ? value->variable : Var()));
    if (value) body.emplace_back(Evaluate{value});

    Vectoriser inner({body, setting, seeds}, setting, bytes, functions);
    for (const Var& parameter : parameters)
        result.parameters.push_back(seeds.contains(parameter) ? inner.vector_variable(parameter) : parameter);
    if (needs_mask(*function)) result.parameters.push_back(local("active", words(true)));
    result.body = inner.collect(needs_mask(*function) ? load(result.parameters.back()) : Expr(), [&] {
        // A write under a mask reads the other lanes.
        for (const Var& parameter : seeds)
            if (parameter->direction == Direction::Out && inner.divergence.is_masked(parameter))
                append(*inner.out, for_each_element(parameter, [&](const std::vector<Expr>& at) {
                    return Block{Store{load(inner.vectors.at(parameter), at), splat(number(parameter->type, 0))}};
                }));
        inner.statements(Statements(body).first(body.size() - (value ? 1 : 0)));
        if (value) inner.out->emplace_back(Return{inner.vector(value)});
    });
    if (value) result.result = held(value->type);
    remove_dead_code(result.body);
    return entry->second = std::make_shared<const Function>(std::move(result));
}

/// Null if there is no result.
Expr Vectoriser::call_function(const Expr& expr) {
    std::vector<bool> varying;
    std::vector<Expr> arguments;
    Block restore;
    for (const Expr& argument : expr->operands) {
        const bool is_written = expr->function->parameters[varying.size()]->direction != Direction::In;
        varying.push_back(varies(argument));
        if (argument->op != Op::Reference || !varying.back()) {
            arguments.push_back(varying.back() ? vector(argument) : scalar(argument));
            continue;
        }
        const Var& variable = vectors.at(argument->variable);
        arguments.push_back(reference(variable));
        if (!is_written || !mask || depth <= depths[argument->variable]) continue;
        // The function writes every lane.
        const Var before = local(variable->name + "_before", variable->type, variable->extents);
        out->emplace_back(Declare{.variable = before, .zeroed = false});
        append(*out, for_each_element(variable, [&](const std::vector<Expr>& at) {
            return Block{Store{load(before, at), load(variable, at)}};
        }));
        append(restore, for_each_element(variable, [&](const std::vector<Expr>& at) {
                   return Block{Store{load(variable, at), blend(mask, load(variable, at), load(before, at))}};
               }));
    }
    const FunctionRef function = vector_function(expr->function, varying);
    if (function->parameters.size() > arguments.size()) arguments.push_back(active());
    Expr result = call(function, std::move(arguments));
    if (result->type == Type::Void) out->emplace_back(Evaluate{result});
    if (result->type != Type::Void && !restore.empty()) result = name("result", result);
    append(*out, std::move(restore));
    return result->type == Type::Void ? Expr() : result;
}

Expr Vectoriser::portable(const Expr& use) {
    FunctionRef& function = functions.routines[std::string(use->text)];
    if (!function) {
        Function definition = *define_routine(use, {});
        mark_exact(definition.body);
        function = std::make_shared<const Function>(std::move(definition));
    }
    return call_function(call(function, use->operands));
}

} // namespace kgenc::ir
