// Local variables and constants.
#include "codegen/check/statements.hpp"

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind needs_value{"needs-value"};
constexpr DiagnosticKind not_a_buffer{"not-a-buffer"};

/// The temporary of this statement that holds the whole value, else null.
Var reusable_temporary(const Context& cx, const Declared& declared) {
    const Var variable = whole_variable(*declared.value);
    const bool reusable = variable && variable->extents == declared.extents && cx.temporaries.contains(variable) &&
                          declared_variables(declared.block).contains(variable);
    return reusable ? variable : Var();
}

Symbol declare_local(Context& cx, const syntax::Declarator& declarator, bool is_const) {
    const syntax::Name& name = declarator.name;
    if (is_const && !declarator.value)
        fail(needs_value, name.location, fmt::format("the constant '{}' needs a value", name.text));
    Declared declared = check_declarator(cx, declarator, declarator.value ? &*declarator.value : nullptr);
    if (is_const)
        if (auto elements = compute_constant(cx, declared.block, *declared.value, declared.type, declared.extents))
            return constant_symbol(cx, name, declared.type, declared.extents, std::move(*elements));
    const Var variable(
        {.name = name.text, .type = declared.type, .extents = declared.extents, .location = name.location});
    const Frame& frame = *cx.frame;
    const bool may_be_a_size =
        frame.is_kernel && !frame.conditional && is_integer(declared.type) && !frame.assigned.contains(name.text);
    if ((is_const || may_be_a_size) && declared.value && declared.extents.empty())
        if (const Expr known = short_launch_expression(cx, declared.value->expr)) cx.launch_values[variable] = known;
    const Var temporary = declared.value ? reusable_temporary(cx, declared) : Var();
    if (temporary) rename(declared.block, {{temporary, variable}});
    append(*cx.block, std::move(declared.block));
    if (!declared.value)
        cx.emit(Declare{variable});
    else if (!temporary)
        initialise(cx, variable, *declared.value);
    return {
        .kind = Symbol::Kind::Variable, .name = name, .variable = variable, .read_only = is_const ? "a constant" : ""};
}

} // namespace

void expect_no_attributes(const syntax::Declarator& declarator) {
    if (declarator.attributes.empty()) return;
    const syntax::Attribute& attribute = declarator.attributes[0];
    fail(not_a_buffer, attribute.location, fmt::format("only a kernel's buffer can have '{}'", attribute.name.text));
}

Declared check_declarator(Context& cx, const syntax::Declarator& declarator, const syntax::Expr* value) {
    const syntax::Name& name = declarator.name;
    if (declarator.dimensions)
        fail(not_a_buffer, name.location,
             "only a kernel's argument or a 'temp' has dimensions; a fixed array has square brackets");
    expect_no_attributes(declarator);
    const bool deduced = declarator.type.text == "auto";
    if (deduced && value == nullptr)
        fail(needs_value, name.location, fmt::format("'auto' needs a value from which '{}' takes its type", name.text));
    Declared declared{.type = deduced ? Type::Void : resolve_type(cx, declarator.type)};
    if (value == nullptr) {
        declared.extents = check_extents(cx, declarator.extents);
        return declared;
    }
    declared.block = cx.collect([&] {
        const Value given = check_expr(cx, *value);
        if (deduced) declared.type = deduce_type({given}, given.location);
        declared.extents = deduced && declarator.extents.empty() ? given.extents
                                                                 : check_extents(cx, declarator.extents, given.extents);
        expect_extents(given, declared.extents);
        declared.value = convert_implicitly(cx, given, declared.type);
    });
    return declared;
}

void declare_or_poison(Context& cx, const syntax::Name& name, Callback<Symbol()> make) {
    Symbol symbol{.name = name};
    const Setting definitions(cx.frame->definitions, {});
    cx.attempt([&] { symbol = make(); });
    if (!symbol.variable || !symbol.variable->extents.empty()) symbol.definitions = cx.frame->definitions;
    declare_symbol(cx, std::move(symbol));
}

void check_declaration(Context& cx, const syntax::Stmt& stmt) {
    for (const syntax::Declarator& declarator : stmt.declarators)
        declare_or_poison(cx, declarator.name, [&] {
            Symbol symbol = declare_local(cx, declarator, stmt.kind == syntax::Stmt::Kind::Const);
            symbol.warn_if_unused = true;
            return symbol;
        });
}

} // namespace kgenc::checker
