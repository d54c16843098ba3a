// Walks over the tree that need no types.
#include "codegen/check/statements.hpp"

namespace kgenc::checker {
namespace {

using Kind = syntax::Expr::Kind;

void check_name(Context& cx, const std::string& name, Location use) {
    if (Symbol* symbol = find_local(cx, name))
        symbol->used = true;
    else if (find_global(cx, name, use) == nullptr && !builtin_type(name) && !is_builtin_function(name) &&
             !is_reduction(name) && !builtin_constant(name, use) && name != "auto" && name != "void")
        cx.attempt([&] { fail_unknown_name(cx, name, use); });
}

void check_bindings(Context& cx, const std::vector<syntax::Binding>& bindings) {
    for (const syntax::Binding& binding : bindings) {
        if (binding.begin) check_names(cx, *binding.begin);
        check_names(cx, binding.end);
        declare_symbol(cx, {.name = binding.index});
    }
}

void check_extent_names(Context& cx, const std::vector<syntax::Extent>& extents) {
    for (const syntax::Extent& extent : extents)
        if (extent.size) check_names(cx, *extent.size);
}

void check_statement_names(Context& cx, const syntax::Stmt& stmt) {
    for (const syntax::Declarator& declarator : stmt.declarators) {
        check_name(cx, declarator.type.text, declarator.type.location);
        check_extent_names(cx, declarator.extents);
        if (declarator.dimensions)
            for (const syntax::Expr& dimension : *declarator.dimensions) check_names(cx, dimension);
        if (declarator.value) check_names(cx, *declarator.value);
        declare_symbol(cx, {.name = declarator.name});
    }
    in_scope(cx, [&] {
        for (const syntax::Stmt& setup : stmt.setup) check_statement_names(cx, setup);
        check_bindings(cx, stmt.bindings);
        for (const syntax::Expr& operand : stmt.operands) check_names(cx, operand);
        for (const Body* part : {&stmt.body, &stmt.otherwise, &stmt.step}) check_names(cx, *part);
    });
}

const std::string& root_name(const syntax::Expr& place) {
    return place.kind == Kind::Subscript ? root_name(place.operands[0]) : place.text;
}

bool writes_argument(Context& cx, const syntax::Expr& call, size_t position) {
    if (find_local(cx, call.text) != nullptr) return false;
    Global* global = find_global(cx, call.text, call.focus);
    if (global == nullptr) return position == 1 && builtin_writes(call.text);
    if (global->is_param && global->state == Global::State::Waiting) resolve_global(cx, *global, call.focus);
    const syntax::Routine* routine = global->symbol->routine;
    return routine != nullptr && position < routine->parameters.size() &&
           direction_of(routine->parameters[position]) != Direction::In;
}

void add_passed_out(Context& cx, const syntax::Expr& expr, std::set<std::string>& names);

void add_passed_out(Context& cx, const std::vector<syntax::Binding>& bindings, std::set<std::string>& names) {
    for (const syntax::Binding& binding : bindings) {
        if (binding.begin) add_passed_out(cx, *binding.begin, names);
        add_passed_out(cx, binding.end, names);
    }
}

void add_passed_out(Context& cx, const syntax::Expr& expr, std::set<std::string>& names) {
    add_passed_out(cx, expr.bindings, names);
    for (size_t k = 0; k < expr.operands.size(); k++) {
        if (expr.kind == Kind::Call && writes_argument(cx, expr, k)) names.insert(root_name(expr.operands[k]));
        add_passed_out(cx, expr.operands[k], names);
    }
}

bool names_value(Context& cx, const syntax::Expr& name) {
    if (find_local(cx, name.text) != nullptr || name.text == "true" || name.text == "false") return true;
    if (name.text != "index" && builtin_type(name.text)) return true;
    const Global* global = find_global(cx, name.text, name.location);
    return global != nullptr && global->declarator != nullptr;
}

} // namespace

void check_names(Context& cx, const syntax::Expr& expr) {
    if (expr.kind == Kind::Name || expr.kind == Kind::Call) check_name(cx, expr.text, expr.focus);
    const auto check_operands = [&] {
        check_bindings(cx, expr.bindings);
        for (const syntax::Expr& operand : expr.operands) check_names(cx, operand);
    };
    if (expr.bindings.empty())
        check_operands();
    else
        in_scope(cx, check_operands);
}

void check_names(Context& cx, std::span<const syntax::Stmt> body) {
    in_scope(cx, [&] {
        for (const syntax::Stmt& stmt : body) check_statement_names(cx, stmt);
    });
}

void check_names(Context& cx, const syntax::Routine& function) {
    in_frame(cx, {}, {}, [&] {
        const auto declare_generic = [&](const syntax::Expr& size) {
            for (const syntax::Name& name : undeclared_names(cx, size))
                if (find_local(cx, name.text) == nullptr) declare_symbol(cx, {.name = name});
        };
        for (const syntax::Declarator& parameter : function.parameters)
            check_name(cx, parameter.type.text, parameter.type.location);
        check_name(cx, function.result.text, function.result.location);
        for (const syntax::Declarator& parameter : function.parameters) declare_symbol(cx, {.name = parameter.name});
        for (const syntax::Declarator& parameter : function.parameters) {
            for (const syntax::Extent& extent : parameter.extents)
                if (extent.size) declare_generic(*extent.size);
            if (parameter.dimensions)
                for (const syntax::Expr& dimension : *parameter.dimensions) declare_generic(dimension);
        }
        check_extent_names(cx, function.result_extents);
        check_names(cx, function.body);
    });
}

std::set<std::string> names_passed_out(Context& cx, const syntax::Stmt& stmt) {
    std::set<std::string> names;
    add_passed_out(cx, stmt.bindings, names);
    for (const syntax::Expr& operand : stmt.operands) add_passed_out(cx, operand, names);
    for (const syntax::Declarator& declarator : stmt.declarators)
        if (declarator.value) add_passed_out(cx, *declarator.value, names);
    return names;
}

std::set<std::string> written_names(Context& cx, const Body& body) {
    std::set<std::string> names;
    visit_syntax(body, [&](const syntax::Stmt& stmt) {
        names.merge(names_passed_out(cx, stmt));
        if (stmt.kind == syntax::Stmt::Kind::Assign) names.insert(root_name(stmt.operands[0]));
    });
    return names;
}

std::vector<syntax::Name> undeclared_names(Context& cx, const syntax::Expr& expr) {
    std::vector<syntax::Name> names;
    if (expr.kind == Kind::Name && !names_value(cx, expr)) names.push_back({expr.text, expr.focus});
    if (!expr.bindings.empty()) return names;
    for (const syntax::Expr& operand : expr.operands)
        for (syntax::Name& name : undeclared_names(cx, operand)) names.push_back(std::move(name));
    return names;
}

void visit_syntax(const Body& body, Callback<void(const syntax::Stmt&)> visitor) {
    for (const syntax::Stmt& stmt : body) {
        visitor(stmt);
        for (const Body* part : {&stmt.setup, &stmt.body, &stmt.otherwise, &stmt.step}) visit_syntax(*part, visitor);
    }
}

} // namespace kgenc::checker
