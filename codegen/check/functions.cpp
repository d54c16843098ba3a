// Functions' bodies: checked once for each signature, or at each call if they take a buffer.
#include "codegen/analysis/assignment.hpp"
#include "codegen/analysis/jumps.hpp"
#include "codegen/check/limits.hpp"
#include "codegen/check/statements.hpp"
#include "codegen/passes/remove_returns.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind missing_return{"missing-return"};
constexpr DiagnosticKind too_many_instances{"too-many-instances"};

/// A checked body, and how it gives its result.
struct Checked {
    Block body;
    Result result;
};

/// Checks the body after `declare_parameters`, and abandons the call if it has errors.
Checked check_once(Context& cx, const syntax::Routine& function, const Signature& signature, Location call,
                   Callback<void()> declare_parameters, Callback<Result()> result) {
    Checked checked;
    const int errors = cx.errors;
    const Setting into(cx.block, &checked.body);
    const Setting location(cx.statement, function.name.location);
    Block* requirements = cx.frame != nullptr && takes_buffer(function) ? cx.frame->requirements : nullptr;
    in_frame(cx, {.routine = &function, .requirements = requirements}, call, [&] {
        for (const Symbol& extent : signature.generic_extents) declare_symbol(cx, extent);
        declare_parameters();
        checked.result = result();
        if (!checked.result.extents.empty())
            checked.result.array = Var({.name = takes_buffer(function) ? function.name.text + "_result" : "result",
                                        .type = checked.result.type,
                                        .extents = checked.result.extents,
                                        .direction = takes_buffer(function) ? Direction::In : Direction::Out});
        cx.frame->result = checked.result;
        check_statements(cx, function.body);
    });
    if (cx.errors != errors) throw Abandoned{};
    return checked;
}

/// An `auto` result is the type in which all the returned values meet, which takes a pass of its own to find.
Checked check_function(Context& cx, const syntax::Routine& function, const Signature& signature, Location call,
                       Callback<void()> declare_parameters) {
    cx.checked.insert(&function);
    const syntax::Name& written = function.result;
    Values offered;
    if (written.text == "auto") {
        const size_t requirements =
            cx.frame != nullptr && cx.frame->requirements != nullptr ? cx.frame->requirements->size() : 0;
        check_once(cx, function, signature, call, declare_parameters, [&] { return Result{.offered = &offered}; });
        while (cx.frame != nullptr && cx.frame->requirements != nullptr &&
               cx.frame->requirements->size() > requirements)
            cx.frame->requirements->pop_back();
    }
    Checked checked = check_once(cx, function, signature, call, declare_parameters, [&]() -> Result {
        if (written.text == "void" || (written.text == "auto" && offered.empty())) return {};
        if (written.text != "auto") return {resolve_type(cx, written), check_extents(cx, function.result_extents)};
        const Extents given = common_extents(offered, written.location);
        return {deduce_type(offered, offered[0].location),
                function.result_extents.empty() ? given : check_extents(cx, function.result_extents, given)};
    });
    if (checked.result.type != Type::Void && !always_returns(checked.body))
        fail(missing_return, function.name.location,
             fmt::format("'{}' can reach its end without returning a value", function.name.text));
    if (cx.precise) mark_precise(checked.body);
    return checked;
}

/// An `out` parameter is copied in, as any other is, unless that could make no difference.
void keep_unwritten(Block& body, Var& output) {
    if (sets_whole(body, output)) return;
    Variable copied_in = *output;
    copied_in.direction = Direction::InOut;
    const Var original = std::exchange(output, Var(std::move(copied_in)));
    rename(body, {{original, output}});
}

/// An array that is passed in is the caller's own, so a function that changes it works on a copy.
void copy_input(Context& cx, Block& body, const Var& input) {
    const Var copy = local(input->name + "_copy", input->type, input->extents);
    rename(body, {{input, copy}});
    Block copied = cx.collect([&] { initialise(cx, copy, value_of(input, {})); });
    append(copied, std::exchange(body, {}));
    body = std::move(copied);
}

Instance make_instance(Context& cx, const syntax::Routine& routine, const Signature& signature, Location call) {
    Function function{.name = routine.name.text, .comment = routine.comment, .location = routine.name.location};
    for (size_t k = 0; k < routine.parameters.size(); k++) {
        const syntax::Declarator& parameter = routine.parameters[k];
        function.parameters.emplace_back(Variable{.name = parameter.name.text,
                                                  .type = signature.parameters[k].type,
                                                  .extents = signature.parameters[k].extents,
                                                  .direction = direction_of(parameter),
                                                  .location = parameter.name.location});
    }
    Checked checked = check_function(cx, routine, signature, call, [&] {
        for (const Var& parameter : function.parameters)
            declare_symbol(cx, {.kind = Symbol::Kind::Variable,
                                .name = {parameter->name, parameter->location},
                                .variable = parameter});
    });
    const Setting location(cx.statement, routine.name.location);
    const VarSet written = written_variables(checked.body);
    for (Var& parameter : function.parameters) {
        if (parameter->direction == Direction::Out) keep_unwritten(checked.body, parameter);
        if (parameter->direction == Direction::In && !parameter->extents.empty() && written.contains(parameter))
            copy_input(cx, checked.body, parameter);
    }
    if (checked.result.array)
        function.parameters.push_back(checked.result.array);
    else
        function.result = checked.result.type;
    if (function.result == Type::Void && !checked.body.empty() && checked.body.back().is<Return>())
        checked.body.pop_back();
    function.body = std::move(checked.body);
    const auto shared = std::make_shared<const Function>(std::move(function));
    cx.expansions[shared.get()] = expansion_of(cx, shared->body);
    return {shared, checked.result};
}

/// A parameter of an inlined function is its argument itself, unless the function changes it.
Symbol bind_parameter(Context& cx, const syntax::Declarator& parameter, const Argument& argument, bool is_written) {
    const Value& value = argument.value;
    Var variable = whole_variable(value);
    if (!argument.place && (is_written || !variable))
        variable = whole_variable(copy_of(cx, parameter.name.text, value));

    return {.kind = Symbol::Kind::Variable, .name = parameter.name, .variable = variable};
}

/// Arguments that stand for any, with sizes of their own.
std::vector<Argument> sample_arguments(Context& cx, const syntax::Routine& function) {
    std::vector<Argument> arguments;
    in_frame(cx, {}, {}, [&] {
        for (const syntax::Declarator& parameter : function.parameters) {
            check_parameter_form(parameter);
            Variable sample{.name = parameter.name.text,
                            .type = resolve_type(cx, parameter.type),
                            .storage = parameter.dimensions ? Storage::Buffer : Storage::Local,
                            .extents = check_extents(cx, parameter.extents)};
            if (parameter.dimensions)
                for (size_t k = 0; k < parameter.dimensions->size(); k++)
                    sample.dimensions.push_back(load(local("size", Type::I64)));
            const Symbol& symbol = cx.symbols.emplace_back(Symbol{.variable = Var(std::move(sample))});
            arguments.push_back(parameter.dimensions
                                    ? buffer_argument(symbol, parameter.name.location)
                                    : Argument{.value = value_of(symbol.variable, parameter.name.location)});
        }
    });
    return arguments;
}

} // namespace

const Instance& instantiate(Context& cx, const syntax::Routine& function, const Signature& signature, Location call) {
    const std::string types =
        join(signature.parameters, ", ", [](const Shape& shape) { return describe(shape.type, shape.extents); });
    const std::pair key(&function, types + (cx.precise ? " precise" : ""));
    auto found = cx.instances.find(key);
    // An error that did not count must be found again by a call that does.
    if (found == cx.instances.end() || (found->second.failed_quietly && cx.diagnostics != nullptr)) {
        if (cx.instances.size() >= limits::function_instances)
            throw LimitPassed{
                {too_many_instances, call,
                 fmt::format("the module needs more than {} functions, counting each set of argument types",
                             limits::function_instances)}};
        const Setting inlining(cx.inlining, false);
        const Setting diagnostics(cx.diagnostics, is_generic(cx, function) ? cx.diagnostics : cx.module_diagnostics);
        std::optional<Pushed<Note>> note;
        if (is_generic(cx, function))
            note.emplace(cx.trail, Note{call, fmt::format("in this call of {}({})", function.name.text, types)});
        Instance instance;
        cx.attempt([&] { instance = make_instance(cx, function, signature, call); });
        instance.failed_quietly = !instance.function && cx.diagnostics == nullptr;
        found = cx.instances.insert_or_assign(key, std::move(instance)).first;
    }
    if (!found->second.function) throw Abandoned{};
    return found->second;
}

std::optional<Value> inline_function(Context& cx, const syntax::Routine& function, const Signature& signature,
                                     const std::vector<Argument>& arguments, Location call) {
    const Setting inlining(cx.inlining, true);
    const Pushed note(cx.trail, {call, fmt::format("in this call of '{}'", function.name.text)});
    Checked checked;
    const bool sound = cx.attempt([&] {
        checked = check_function(cx, function, signature, call, [&] {
            const std::set<std::string> written = written_names(cx, function.body);
            for (size_t k = 0; k < arguments.size(); k++)
                if (const syntax::Declarator& parameter = function.parameters[k]; !parameter.dimensions)
                    declare_symbol(cx,
                                   bind_parameter(cx, parameter, arguments[k], written.contains(parameter.name.text)));
            bind_buffers(cx, function, arguments);
        });
    });
    if (!sound) throw Abandoned{};
    const Result& result = checked.result;
    Block& body = checked.body;
    Var variable = result.array;
    if (result.type != Type::Void && !variable) {
        variable = local(function.name.text + "_result", result.type);
        if (body.back().is<Return>() && !contains<Return>(Statements(body).first(body.size() - 1)))
            body.back().node = Declare{variable, Expr(body.back().as<Return>()->value)};
        else
            cx.emit(Declare{.variable = variable, .zeroed = false});
    } else if (variable) {
        cx.emit(Declare{.variable = variable, .zeroed = false});
    }
    append(*cx.block, remove_returns(std::move(body), result.array ? Var() : variable));
    if (!variable) return {};
    cx.temporaries.insert(variable);
    return value_of(variable, call);
}

void check_unused_function(Context& cx, const syntax::Routine& function) {
    if (is_generic(cx, function)) return check_names(cx, function);
    in_frame(cx, {}, {}, [&] {
        const std::vector<Argument> arguments = sample_arguments(cx, function);
        const Signature signature = deduce_signature(cx, function, arguments);
        if (takes_buffer(function))
            cx.collect([&] { inline_function(cx, function, signature, arguments, function.name.location); });
        else
            instantiate(cx, function, signature, function.name.location);
    });
}

Expansion expansion_of(const Context& cx, const Block& body) {
    Expansion expansion;
    visit_exprs(body, [&](const Expr& expr) {
        expansion.nodes++;
        if (expr->op != Op::Call) return;
        const Expansion& callee = cx.expansions.at(expr->function.get());
        expansion.nodes = std::min(expansion.nodes + callee.nodes, limits::expanded_nodes + 1);
        expansion.depth = std::max(expansion.depth, callee.depth + 1);
    });
    if (expansion.depth > limits::call_depth) fail_calls_too_deep(cx.statement);
    return expansion;
}

} // namespace kgenc::checker
