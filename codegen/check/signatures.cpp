// What a routine's parameters are for one call.
#include "codegen/check/statements.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind argument_mismatch{"argument-mismatch"};
constexpr DiagnosticKind written_buffer_parameter{"written-buffer-parameter"};

/// A generic function's literal argument takes its type from the floats beside it.
Type deduce_parameter_type(const syntax::Routine& function, const std::vector<Argument>& arguments, size_t position) {
    const Value& own = arguments[position].value;
    Values deciding{own};
    if (is_open_real(own))
        for (size_t k = 0; k < arguments.size(); k++)
            if (const Value& other = arguments[k].value;
                function.parameters[k].type.text == "auto" && other.expr && is_float(other.type()))
                deciding.push_back(other);
    return deduce_type(deciding, arguments[position].location);
}

void deduce_extents(Context& cx, const syntax::Declarator& parameter, const Extents& given, Signature& signature) {
    for (size_t k = 0; k < std::min(parameter.extents.size(), given.size()); k++) {
        const std::optional<syntax::Expr>& size = parameter.extents[k].size;
        if (!size || size->kind != syntax::Expr::Kind::Name || undeclared_names(cx, *size).empty()) continue;
        signature.generic_extents.push_back({.kind = Symbol::Kind::Value,
                                             .name = {size->text, size->location},
                                             .value = literal_value({.integer = given[k]}, size->location),
                                             .read_only = "an extent"});
        declare_symbol(cx, signature.generic_extents.back());
    }
}

[[noreturn]] void fail_argument(const syntax::Declarator& parameter, const Argument& argument,
                                std::string_view wanted) {
    const std::string given =
        describe(argument.value.expr ? argument.value.type() : Type::Void, argument.value.extents);
    fail(argument_mismatch, argument.location,
         fmt::format("'{}' takes {}, but this is {}", parameter.name.text, wanted, given.empty() ? "a scalar" : given),
         {{parameter.name.location, fmt::format("'{}' is declared here", parameter.name.text)}});
}

void check_argument(const syntax::Declarator& parameter, const Shape& shape, const Argument& argument) {
    const Value& value = argument.value;
    const bool is_exact = argument.buffer != nullptr || argument.place;
    const bool extents_fit = value.extents == shape.extents || (!is_exact && !value.is_array());
    if (!extents_fit || (argument.buffer != nullptr && value.type() != shape.type))
        fail_argument(parameter, argument, describe(shape.type, shape.extents));
    if (argument.buffer == nullptr) return;
    const size_t rank = argument.buffer->variable->dimensions.size();
    if (rank != parameter.dimensions->size())
        fail(argument_mismatch, argument.location,
             fmt::format("'{}' takes a buffer of rank {}, but this has rank {}", parameter.name.text,
                         parameter.dimensions->size(), rank),
             {{parameter.name.location, fmt::format("'{}' is declared here", parameter.name.text)}});
}

} // namespace

Direction direction_of(const syntax::Declarator& parameter) {
    if (parameter.direction == syntax::Direction::Out) return Direction::Out;
    return parameter.direction == syntax::Direction::InOut ? Direction::InOut : Direction::In;
}

bool takes_buffer(const syntax::Routine& function) {
    return std::any_of(function.parameters.begin(), function.parameters.end(),
                       [](const syntax::Declarator& parameter) { return parameter.dimensions.has_value(); });
}

bool is_generic(Context& cx, const syntax::Routine& function) {
    bool generic = false;
    in_frame(cx, {}, {}, [&] {
        for (const syntax::Declarator& parameter : function.parameters) {
            generic |= parameter.type.text == "auto";
            for (const syntax::Extent& extent : parameter.extents)
                generic |= !extent.size || (extent.size->kind == syntax::Expr::Kind::Name &&
                                            !undeclared_names(cx, *extent.size).empty());
        }
    });
    return generic;
}

void check_parameter_form(const syntax::Declarator& parameter) {
    expect_no_attributes(parameter);
    if (parameter.dimensions && direction_of(parameter) != Direction::In)
        fail(written_buffer_parameter, parameter.name.location,
             "a function only reads a buffer; pass it an element to write, or make it a kernel");
}

Signature deduce_signature(Context& cx, const syntax::Routine& routine, const std::vector<Argument>& arguments) {
    Signature signature;
    in_frame(cx, {}, {}, [&] {
        for (size_t k = 0; k < arguments.size(); k++)
            deduce_extents(cx, routine.parameters[k], arguments[k].value.extents, signature);
        for (size_t k = 0; k < arguments.size(); k++) {
            const syntax::Declarator& parameter = routine.parameters[k];
            const Extents& given = arguments[k].value.extents;
            if (given.size() < parameter.extents.size() && is_generic(cx, routine))
                fail_argument(parameter, arguments[k], "an array");
            const bool deduced = parameter.type.text == "auto";
            const Shape shape{deduced ? deduce_parameter_type(routine, arguments, k) : resolve_type(cx, parameter.type),
                              deduced && parameter.extents.empty() ? given
                                                                   : check_extents(cx, parameter.extents, given)};
            check_argument(parameter, shape, arguments[k]);
            signature.parameters.push_back(shape);
        }
    });
    return signature;
}

} // namespace kgenc::checker
