#include "backends/c/function_printer.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/vector.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

namespace kgenc::c {

using namespace ir;

namespace {

/// OpenCL gives a bool no fixed size, so one that may cross from the host is a byte.
Type stored_type(Type type) { return type == Type::Bool ? Type::U8 : type; }

} // namespace

FunctionPrinter::FunctionPrinter(Printer& file, const Block& body)
    : file(file), dialect(file.dialect), written(written_variables(body)) {
    if (file.spare_scopes.empty()) return;
    scope = std::move(file.spare_scopes.back());
    file.spare_scopes.pop_back();
}

FunctionPrinter::~FunctionPrinter() {
    scope.release(0);
    file.spare_scopes.push_back(std::move(scope));
}

std::string FunctionPrinter::cut_from(size_t start) {
    std::string added = text.substr(start);
    text.resize(start);
    return added;
}

void FunctionPrinter::end_line() {
    line(text);
    text.clear();
}

void FunctionPrinter::line(std::string_view whole) { append_wrapped(out, whole, depth); }

bool FunctionPrinter::is_pointer(const Var& buffer) const {
    return dialect.buffer_type.empty() || buffer == file.host_fault;
}

std::string_view FunctionPrinter::claim(const Var& variable) { return names[variable] = scope.claim(variable->name); }

void FunctionPrinter::declarator(const Var& variable, bool is_parameter) {
    const std::string_view own = claim(variable);
    const std::string type = file.type(variable->rank() > 0 ? stored_type(variable->type) : variable->type);
    const bool is_input = variable->direction == Direction::In;
    if (is_buffer(variable)) {
        if (!is_pointer(variable)) return add("const ", dialect.buffer_type, ' ', own);
        return add(dialect.buffer_space, is_input ? "const " : "", type, "* ",
                   is_parameter && !file.aliased.contains(variable) ? dialect.no_alias : "", own);
    }
    if (variable->storage == Storage::Shared) {
        add(is_parameter ? dialect.shared_space : dialect.shared_declaration);
    } else if (is_parameter && variable->rank() == 0 && !is_input) {
        pointers.insert(variable);
        return add(type, "* ", own);
    } else if (is_parameter && is_input && variable->rank() == 1) {
        // C does not let an array of arrays gain `const` in a call.
        add("const ");
    }
    add(type, ' ', own);
    if (!variable->extents.empty()) add(extents_text(variable->extents));
}

std::string FunctionPrinter::parameter(const Var& variable, bool of_entry) {
    if (of_entry && variable->storage == Storage::Value && !variable->extents.empty()) {
        const std::string& own = scope.claim(variable->name);
        names[variable] = scope.reserve(own + ".at");
        const std::string holder =
            file.pieces.add(prefixed("kg", fmt::format("array_of_{}", variable->name)),
                            fmt::format("typedef struct {{\n    {} at{};\n}} @;\n",
                                        file.type(stored_type(variable->type)), extents_text(variable->extents)));
        return holder + " " + own;
    }
    if (of_entry && variable->type == Type::Bool && variable->rank() == 0)
        return fmt::format("{} {}", file.type(Type::U8), claim(variable));
    declarator(variable, true);
    if (of_entry && is_buffer(variable) && dialect.offset_parameters) {
        const std::string& offset = scope.claim(variable->name + "_offset");
        line(concatenate({names[variable], " += ", offset, ";"}));
        add(", ", file.type(Type::I64), ' ', offset);
    }
    return cut_from(0);
}

std::string FunctionPrinter::definition(const Function& function) {
    const bool is_entry = function.group_limit != 0;
    // An entry has only the parameters that it uses.
    const VarSet used = is_entry ? VarSet() : free_variables(function.body);
    const VarSet read = is_entry ? VarSet() : read_variables(function.body);
    std::vector<std::string> parameters;
    if (is_entry && !dialect.task_parameter.empty()) parameters.emplace_back(dialect.task_parameter);
    for (const Var& variable : function.parameters) {
        parameters.push_back(parameter(variable, is_entry && dialect.task_parameter.empty()));
        const bool is_copy = variable->rank() == 0 && variable->direction == Direction::In;
        if (!is_entry && !(is_copy ? read : used).contains(variable)) line(fmt::format("(void){};", names[variable]));
    }
    statements(function.body);
    const bool is_largest = function.group_limit == 1024 && !dialect.largest_entry.empty();
    const std::string qualifier =
        is_entry ? replace_all(std::string(is_largest ? dialect.largest_entry : dialect.entry), "{}",
                               std::to_string(function.group_limit))
                 : std::string(function.inlined && !dialect.inlined_function.empty() ? dialect.inlined_function
                                                                                     : dialect.function);
    // The name is put in later, so room is left for it.
    const std::string room(function.name.size() + 2, '@');
    const std::string head = fmt::format("{}{} {}({}) {{", qualifier, file.type(function.result), room,
                                         parameters.empty() ? "void" : join(parameters));
    return concatenate({replace_all(wrapped(head, 0), room, "@"), out, "}\n"});
}

std::string FunctionPrinter::braces(const Block& body, const std::vector<std::string>& reserved) {
    for (const std::string& each : reserved) scope.reserve(each);
    statements(body);
    return concatenate({"{\n", out, "}\n"});
}

void FunctionPrinter::declaration(const Declare& declaration) {
    const auto& [variable, value, zeroed] = declaration;
    const auto add_value = [&](const Expr& expr, std::string_view before, std::string_view after) {
        add(before);
        loose(expr);
        add(after);
    };
    if (value && !is_buffer(variable) && !variable->extents.empty()) {
        const std::string extents = extents_text(variable->extents), rows = extents.substr(extents.find(']') + 1);
        add(file.type(stored_type(variable->type)), rows.empty() ? "* " : " (*", claim(variable),
            rows.empty() ? "" : ")", rows);
        return add_value(value, " = (void*)(", ");");
    }
    if (value && !is_buffer(variable) && !written.contains(variable)) add("const ");
    declarator(variable, false);
    if (is_buffer(variable) && is_pointer(variable))
        return add_value(value, fmt::format(" = ({})", text.substr(0, text.rfind(' '))), ";");
    if (value) return add_value(value, " = ", ";");
    if (!zeroed || variable->storage == Storage::Shared) return add(';');
    if (variable->extents.empty()) return add_value(number(variable->type, 0), " = ", ";");
    if (is_vector(variable->type)) return add(" = {KG_ZEROS};");
    const size_t braces = dialect.zeros.empty() ? 1 : variable->extents.size();
    add(" = ", std::string(braces, '{'), dialect.zeros, std::string(braces, '}'), ';');
}

void FunctionPrinter::assignment(const Store& store) {
    const Expr& value = store.value;
    const bool compound = value->op >= Op::Add && value->op <= Op::BitXor && same(value->operands[0], store.target);
    element(store.target);
    add(' ', compound ? info(value->op).symbol : "", "= ");
    loose(compound ? value->operands[1] : value);
}

void FunctionPrinter::transfer(const Transfer& transfer) {
    const bool loads = is_buffer(transfer.from->variable);
    const Expr& held = loads ? transfer.to : transfer.from;
    const bool is_counted = loads && transfer.rounds_down;
    add(loads ? "kg_load_" : "kg_store_", transfer.rounds_down ? "around_" : "");
    if (held->variable->storage == Storage::Shared)
        add("shared(");
    else
        add(ir::name_of(held->type), is_counted ? "" : 'x' + std::to_string(transfer.count), '(');
    address(transfer.to);
    add(", ");
    address(transfer.from);
    add(is_counted ? ", " + std::to_string(transfer.count) : "", ')');
}

bool FunctionPrinter::simple(const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) {
        assignment(*store);
    } else if (const auto* evaluation = stmt.as<Evaluate>()) {
        const bool is_call = evaluation->value->op == Op::Call || evaluation->value->op == Op::Intrinsic;
        if (!is_call) add("(void)(");
        typed(evaluation->value);
        if (!is_call) add(')');
    } else if (const auto* exit = stmt.as<Return>()) {
        add(exit->value ? "return " : "return");
        if (exit->value) loose(exit->value);
    } else if (const auto* barrier = stmt.as<Barrier>()) {
        add(barrier->buffers ? dialect.buffer_barrier : dialect.barrier);
    } else if (const auto* copy = stmt.as<Transfer>()) {
        transfer(*copy);
    } else if (stmt.is<Break>() || stmt.is<Continue>()) {
        add(stmt.is<Break>() ? "break" : "continue");
    } else {
        return false;
    }
    add(';');
    return true;
}

void FunctionPrinter::nested(const Block& block) {
    add(" {");
    end_line();
    const size_t mark = scope.mark();
    depth++;
    statements(block);
    depth--;
    scope.release(mark);
}

void FunctionPrinter::branch(const If& stmt) {
    const bool is_first = text.empty();
    add("if ");
    condition(stmt.condition);
    if (is_first && stmt.then.size() == 1 && stmt.otherwise.empty() && !file.line_directives) {
        constexpr size_t short_line = 100;
        const size_t head = text.size();
        add(' ');
        if (simple(stmt.then[0]) && text.size() <= short_line) return end_line();
        text.resize(head);
    }
    nested(stmt.then);
    if (stmt.otherwise.size() == 1 && stmt.otherwise[0].is<If>()) {
        add("} else ");
        return branch(*stmt.otherwise[0].as<If>());
    }
    if (!stmt.otherwise.empty()) {
        add("} else");
        nested(stmt.otherwise);
    }
    line("}");
}

void FunctionPrinter::loop(const For& stmt) {
    const size_t mark = scope.mark();
    const auto& [index, begin, end] = stmt.axis;
    const bool repeats = stmt.unroll && !dialect.repeat.empty() && index->type == Type::I32;
    if (repeats) {
        ensure(is_constant(begin, 0) && !stmt.step, "a repeated loop does not count from 0 by ones");
        add(dialect.repeat);
        loose(end);
        add('(', claim(index), ',');
    } else {
        if (stmt.unroll && !dialect.unroll.empty()) line(dialect.unroll);
        if (stmt.unroll_partly) line(dialect.unroll_partly);
        add("for (");
        declarator(index, false);
        add(" = ");
        loose(begin);
        add("; ");
        typed(Expr({.op = Op::Less, .type = Type::Bool, .operands = {load(index), end}}));
        add("; ", names[index], stmt.step ? " += " : "++");
        if (stmt.step) loose(stmt.step);
        add(')');
    }
    nested(stmt.body);
    line(repeats ? "})" : "}");
    scope.release(mark);
}

void FunctionPrinter::launch(const Launch& stmt) {
    std::vector<std::string> arguments;
    for (const Expr& argument : stmt.arguments) {
        typed(argument);
        arguments.push_back(cut_from(0));
    }
    loose(stmt.groups);
    const std::string groups = cut_from(0);
    loose(stmt.group_size);
    for (const std::string& each : file.launch(stmt, arguments, groups, cut_from(0))) line(each);
}

void FunctionPrinter::statements(const Block& block) {
    for (const Stmt& stmt : block) {
        if (file.line_directives && stmt.location.file)
            out += fmt::format("#line {} {}\n", stmt.location.line(), string_literal(stmt.location.file->path));
        if (const auto* declared = stmt.as<Declare>()) {
            declaration(*declared);
            end_line();
        } else if (const auto* choice = stmt.as<If>()) {
            branch(*choice);
        } else if (const auto* counted = stmt.as<For>()) {
            loop(*counted);
        } else if (const auto* repeated = stmt.as<While>()) {
            add("while ");
            condition(repeated->condition);
            nested(repeated->body);
            line("}");
        } else if (const auto* started = stmt.as<Launch>()) {
            launch(*started);
        } else {
            const bool is_printed = simple(stmt);
            ensure(is_printed, "a statement was not lowered");
            end_line();
        }
    }
}

} // namespace kgenc::c
