// Calls of functions: arguments are copied in, and `out` and `inout` ones are copied back.
#include "codegen/analysis/assignment.hpp"
#include "codegen/check/statements.hpp"

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind needs_buffer{"needs-buffer"};

Argument check_buffer_argument(Context& cx, const syntax::Declarator& parameter, const syntax::Expr& expr) {
    const Symbol* symbol = expr.kind == syntax::Expr::Kind::Name ? find_symbol(cx, expr.text, expr.focus) : nullptr;
    if (symbol == nullptr && expr.kind == syntax::Expr::Kind::Name) fail_unknown_name(cx, expr.text, expr.focus);
    if (symbol == nullptr || symbol->kind != Symbol::Kind::Buffer)
        fail(needs_buffer, expr.location, fmt::format("'{}' takes a whole buffer, by its name", parameter.name.text));
    if (direction_of(parameter) != Direction::In && !symbol->read_only.empty())
        fail(needs_buffer, expr.location,
             fmt::format("'{}' is written, but '{}' is {}", parameter.name.text, expr.text, symbol->read_only),
             {declared_here(*symbol)});
    return buffer_argument(*symbol, expr.location);
}

/// Whether the callee may work in the caller's own variable, since no other argument can tell.
bool passes_directly(const std::vector<Argument>& arguments, size_t position, Type type) {
    const Var variable = whole_variable(arguments[position].value);
    if (!variable || variable->type != type) return false;
    for (size_t k = 0; k < arguments.size(); k++)
        if (k != position && arguments[k].buffer == nullptr && mentions(arguments[k].value.expr, {variable}))
            return false;
    return true;
}

void convert_inputs(Context& cx, const syntax::Routine& function, const Signature& signature,
                    std::vector<Argument>& arguments) {
    for (size_t k = 0; k < arguments.size(); k++) {
        if (arguments[k].place || arguments[k].buffer != nullptr) continue;
        const Shape& shape = signature.parameters[k];
        Value& value = arguments[k].value;
        value = convert_implicitly(cx, value, shape.type);
        if (shape.extents.empty() || (whole_variable(value) && value.is_array())) continue;
        if (value.is_list() && constant_elements(value)) {
            value = flatten(cx, value);
            continue;
        }
        const Var copy = local(function.parameters[k].name.text, shape.type, shape.extents);
        initialise(cx, copy, value);
        value = value_of(copy, value.location);
    }
}

/// Gives each output a local of its own unless it passes directly, and lists those that must be copied back.
std::vector<size_t> stage_outputs(const syntax::Routine& function, const Signature& signature,
                                  std::vector<Argument>& arguments) {
    std::vector<size_t> staged;
    for (size_t k = 0; k < arguments.size(); k++)
        if (arguments[k].place && !passes_directly(arguments, k, signature.parameters[k].type)) staged.push_back(k);
    for (const size_t k : staged) {
        const Shape& shape = signature.parameters[k];
        const Var copy = local(function.parameters[k].name.text, shape.type, shape.extents);
        arguments[k].value = value_of(copy, arguments[k].location);
    }
    return staged;
}

/// Declares the local of a staged argument, for the statements of its `call`.
void copy_in(Context& cx, Direction direction, const Argument& argument, const Block& call) {
    const Var copy = whole_variable(argument.value);
    if (direction == Direction::Out && sets_whole(call, copy))
        return cx.emit(Declare{.variable = copy, .zeroed = false});
    const Setting unchanged(cx.frame->changing, {});
    const Value old = read_place(cx, *argument.place);
    if (direction == Direction::InOut) return initialise(cx, copy, convert_implicitly(cx, old, copy->type));
    ExprNode kept = *old.expr;
    kept.text = "kept";
    initialise(cx, copy, convert_as_written(cx, old.with(make(std::move(kept))), copy->type));
}

std::optional<Value> call_instance(Context& cx, const Instance& instance, const std::vector<Argument>& arguments,
                                   Location location) {
    std::vector<Expr> operands;
    bool writes = false;
    for (const Argument& argument : arguments) {
        const bool by_reference = argument.place || argument.value.is_array();
        operands.push_back(by_reference ? reference(whole_variable(argument.value)) : argument.value.expr);
        writes |= argument.place.has_value();
    }
    const Result& result = instance.result;
    const Var variable = local(instance.function->name + "_result", result.type, result.extents);
    if (result.array) {
        cx.emit(Declare{.variable = variable, .zeroed = false});
        operands.push_back(reference(variable));
    }
    const Expr value = call(instance.function, std::move(operands));
    if (value->type != Type::Void && !writes) return Value{value, {}, location};
    cx.emit(value->type == Type::Void ? Stmt(Evaluate{value}) : Stmt(Declare{variable, value}));
    if (result.type == Type::Void) return {};
    cx.temporaries.insert(variable);
    return value_of(variable, location);
}

} // namespace

Argument buffer_argument(const Symbol& buffer, Location location) {
    return {.value = {number(buffer.variable->type, 0), buffer.variable->extents, location},
            .buffer = &buffer,
            .location = location};
}

std::vector<Argument> check_arguments(Context& cx, const syntax::Routine& routine, const syntax::Expr& call) {
    expect_arguments(call.text, routine.parameters.size(), call.operands.size(), call.location);
    const bool is_kernel = routine.result.text.empty();
    std::vector<Argument> arguments;
    for (size_t k = 0; k < call.operands.size(); k++) {
        const syntax::Declarator& parameter = routine.parameters[k];
        const syntax::Expr& operand = call.operands[k];
        if (!is_kernel) check_parameter_form(parameter);
        if (parameter.dimensions) {
            arguments.push_back(check_buffer_argument(cx, parameter, operand));
        } else if (is_kernel || direction_of(parameter) == Direction::In) {
            arguments.push_back({.value = check_expr(cx, operand), .location = operand.location});
        } else {
            Place place = writable_place(cx, operand);
            pin_indices(cx, place, &reads_memory);
            arguments.push_back({.value = target_of(place), .place = place, .location = operand.location});
        }
    }
    return arguments;
}

std::optional<Value> call_special_function(Context& cx, const syntax::Routine& function,
                                           std::vector<Argument> arguments, Location location) {
    const auto is_generic_scalar = [&](size_t k) {
        return function.parameters[k].type.text == "auto" && function.parameters[k].extents.empty();
    };
    if (arguments.empty() || !is_generic_scalar(arguments.size() - 1) || arguments.back().value.is_array())
        return call_function(cx, function, std::move(arguments), location);
    const Value x = as_real(cx, arguments.back().value);
    if (x.open == Open::No) return call_function(cx, function, std::move(arguments), location);
    return with_common_type({x}, Narrow::Widens, location, [&cx, &function, arguments, x, location](Type type) {
        std::vector<Argument> typed = arguments;
        typed.back().value = coerce(cx, x, type);
        return call_function(cx, function, std::move(typed), location).value_or(Value{});
    });
}

std::optional<Value> call_function(Context& cx, const syntax::Routine& function, std::vector<Argument> arguments,
                                   Location location) {
    const Signature signature = deduce_signature(cx, function, arguments);
    convert_inputs(cx, function, signature, arguments);
    const std::vector<size_t> staged = stage_outputs(function, signature, arguments);
    std::optional<Value> result;
    Block call = cx.collect([&] {
        result = takes_buffer(function)
                     ? inline_function(cx, function, signature, arguments, location)
                     : call_instance(cx, instantiate(cx, function, signature, location), arguments, location);
    });
    for (const size_t k : staged) copy_in(cx, direction_of(function.parameters[k]), arguments[k], call);
    append(*cx.block, std::move(call));
    for (const size_t k : staged) assign(cx, *arguments[k].place, arguments[k].value);
    return result;
}

} // namespace kgenc::checker
