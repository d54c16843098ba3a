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
    : file(file), dialect(file.dialect), written(written_variables(body)) {}

void FunctionPrinter::line(std::string_view text) { append_wrapped(out, text, depth); }

bool FunctionPrinter::is_pointer(const Var& buffer) const {
    return dialect.buffer_type.empty() || buffer == file.host_fault;
}

std::string FunctionPrinter::declarator(const Var& variable, bool is_parameter) {
    const std::string& name = names[variable] = scope.claim(variable->name);
    const std::string type = file.type(variable->rank() > 0 ? stored_type(variable->type) : variable->type);
    const bool is_input = variable->direction == Direction::In;
    if (is_buffer(variable)) {
        if (!is_pointer(variable)) return fmt::format("const {} {}", dialect.buffer_type, name);
        return fmt::format("{}{}{}* {}{}", dialect.buffer_space, is_input ? "const " : "", type,
                           is_parameter && !file.aliased.contains(variable) ? dialect.no_alias : "", name);
    }
    if (variable->storage == Storage::Shared)
        return fmt::format("{}{} {}{}", is_parameter ? dialect.shared_space : dialect.shared_declaration, type, name,
                           extents_text(variable->extents));
    if (is_parameter && variable->rank() == 0 && !is_input) {
        pointers.insert(variable);
        return fmt::format("{}* {}", type, name);
    }
    // C does not let an array of arrays gain `const` in a call.
    const bool is_const = is_parameter && is_input && variable->rank() == 1;
    return concatenate({is_const ? "const " : "", type, " ", name, extents_text(variable->extents)});
}

std::string FunctionPrinter::parameter(const Var& variable, bool of_entry) {
    if (of_entry && variable->storage == Storage::Value && !variable->extents.empty()) {
        const std::string name = scope.claim(variable->name);
        names[variable] = name + ".at";
        const std::string holder =
            file.pieces.add(prefixed("kg", fmt::format("array_of_{}", variable->name)),
                            fmt::format("typedef struct {{\n    {} at{};\n}} @;\n",
                                        file.type(stored_type(variable->type)), extents_text(variable->extents)));
        return holder + " " + name;
    }
    if (of_entry && variable->type == Type::Bool && variable->rank() == 0)
        return fmt::format("{} {}", file.type(Type::U8), names[variable] = scope.claim(variable->name));
    std::string text = declarator(variable, true);
    if (!of_entry || !is_buffer(variable) || !dialect.offset_parameters) return text;
    const std::string offset = scope.claim(variable->name + "_offset");
    line(fmt::format("{} += {};", names[variable], offset));
    return fmt::format("{}, {} {}", text, file.type(Type::I64), offset);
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
    const std::string qualifier =
        is_entry ? replace_all(std::string(dialect.entry), "{}", std::to_string(function.group_limit))
                 : std::string(function.inlined && !dialect.inlined_function.empty() ? dialect.inlined_function
                                                                                     : dialect.function);
    // The name is put in later, so room is left for it.
    const std::string room(function.name.size() + 2, '@');
    const std::string head = fmt::format("{}{} {}({}) {{", qualifier, file.type(function.result), room,
                                         parameters.empty() ? "void" : join(parameters));
    return concatenate({replace_all(wrapped(head, 0), room, "@"), out, "}\n"});
}

std::string FunctionPrinter::braces(const Block& body, const std::vector<std::string>& reserved) {
    for (const std::string& name : reserved) scope.reserve(name);
    statements(body);
    return concatenate({"{\n", out, "}\n"});
}

std::string FunctionPrinter::declaration(const Declare& declaration) {
    const Var& variable = declaration.variable;
    const std::string value = declaration.value ? loose(declaration.value).text : "";
    const std::string text = declarator(variable, false);
    if (is_buffer(variable) && is_pointer(variable))
        return fmt::format("{} = ({}){};", text, text.substr(0, text.rfind(' ')), value);
    if (declaration.value && !variable->extents.empty()) {
        const std::string extents = extents_text(variable->extents), rows = extents.substr(extents.find(']') + 1);
        return fmt::format(fmt::runtime(rows.empty() ? "{}* {}{} = (void*)({});" : "{} (*{}){} = (void*)({});"),
                           file.type(stored_type(variable->type)), names[variable], rows, value);
    }
    if (declaration.value)
        return concatenate(
            {written.contains(variable) || is_buffer(variable) ? "" : "const ", text, " = ", value, ";"});
    if (!declaration.zeroed || variable->storage == Storage::Shared) return text + ";";
    if (variable->extents.empty()) return fmt::format("{} = {};", text, loose(number(variable->type, 0)).text);
    if (is_vector(variable->type)) return text + " = {KG_ZEROS};";
    const size_t braces = dialect.zeros.empty() ? 1 : variable->extents.size();
    return fmt::format("{} = {}{}{};", text, std::string(braces, '{'), dialect.zeros, std::string(braces, '}'));
}

std::string FunctionPrinter::assignment(const Store& store) {
    const Expr& value = store.value;
    const bool compound = value->op >= Op::Add && value->op <= Op::BitXor && same(value->operands[0], store.target);
    return concatenate({element(store.target).text, " ", compound ? info(value->op).symbol : "", "= ",
                        loose(compound ? value->operands[1] : value).text, ";"});
}

std::string FunctionPrinter::simple(const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) return assignment(*store);
    if (const auto* evaluation = stmt.as<Evaluate>()) {
        const bool is_call = evaluation->value->op == Op::Call || evaluation->value->op == Op::Intrinsic;
        return (is_call ? typed(evaluation->value).text : "(void)" + condition(evaluation->value)) + ";";
    }
    if (const auto* exit = stmt.as<Return>())
        return exit->value ? "return " + loose(exit->value).text + ";" : "return;";
    if (const auto* barrier = stmt.as<Barrier>())
        return fmt::format("{};", barrier->buffers ? dialect.buffer_barrier : dialect.barrier);
    if (const auto* transfer = stmt.as<Transfer>()) {
        const bool loads = is_buffer(transfer->from->variable);
        const Expr& held = loads ? transfer->to : transfer->from;
        return fmt::format("kg_{}_{}({}, {});", loads ? "load" : "store",
                           held->variable->storage == Storage::Shared
                               ? "shared"
                               : fmt::format("{}x{}", ir::name_of(held->type), transfer->count),
                           address(transfer->to).text, address(transfer->from).text);
    }
    return stmt.is<Break>() ? "break;" : stmt.is<Continue>() ? "continue;" : "";
}

void FunctionPrinter::nested(const std::string& head, const Block& block) {
    line(head + " {");
    const size_t mark = scope.mark();
    depth++;
    statements(block);
    depth--;
    scope.release(mark);
}

void FunctionPrinter::branch(const If& stmt, const std::string& before) {
    const std::string head = before + "if " + condition(stmt.condition);
    if (before.empty() && stmt.then.size() == 1 && stmt.otherwise.empty() && !file.line_directives) {
        constexpr size_t short_line = 100;
        const std::string only = simple(stmt.then[0]);
        if (!only.empty() && head.size() + only.size() < short_line) return line(head + " " + only);
    }
    nested(head, stmt.then);
    if (stmt.otherwise.size() == 1 && stmt.otherwise[0].is<If>()) return branch(*stmt.otherwise[0].as<If>(), "} else ");
    if (!stmt.otherwise.empty()) nested("} else", stmt.otherwise);
    line("}");
}

void FunctionPrinter::loop(const For& stmt) {
    const size_t mark = scope.mark();
    const Var& index = stmt.axis.index;
    const std::string begin = loose(stmt.axis.begin).text, declared = declarator(index, false);
    const std::string test =
        typed(Expr({.op = Op::Less, .type = Type::Bool, .operands = {load(index), stmt.axis.end}})).text;
    const std::string advance = names[index] + (stmt.step ? " += " + loose(stmt.step).text : "++");
    if (stmt.unroll && !dialect.repeat.empty() && index->type == Type::I32) {
        ensure(is_constant(stmt.axis.begin, 0) && !stmt.step, "a repeated loop does not count from 0 by ones");
        nested(fmt::format("{}{}({},", dialect.repeat, loose(stmt.axis.end).text, names[index]), stmt.body);
        line("})");
        return scope.release(mark);
    }
    if (stmt.unroll && !dialect.unroll.empty()) line(dialect.unroll);
    nested(concatenate({"for (", declared, " = ", begin, "; ", test, "; ", advance, ")"}), stmt.body);
    line("}");
    scope.release(mark);
}

void FunctionPrinter::launch(const Launch& stmt) {
    std::vector<std::string> arguments;
    for (const Expr& argument : stmt.arguments) arguments.push_back(typed(argument).text);
    for (const std::string& text : file.launch(stmt, arguments, loose(stmt.groups).text, loose(stmt.group_size).text))
        line(text);
}

void FunctionPrinter::statements(const Block& block) {
    for (const Stmt& stmt : block) {
        if (file.line_directives && stmt.location.file)
            out += fmt::format("#line {} {}\n", stmt.location.line(), string_literal(stmt.location.file->path));
        if (const auto* declared = stmt.as<Declare>()) {
            line(declaration(*declared));
        } else if (const auto* choice = stmt.as<If>()) {
            branch(*choice, "");
        } else if (const auto* counted = stmt.as<For>()) {
            loop(*counted);
        } else if (const auto* repeated = stmt.as<While>()) {
            nested("while " + condition(repeated->condition), repeated->body);
            line("}");
        } else if (const auto* started = stmt.as<Launch>()) {
            launch(*started);
        } else {
            const std::string text = simple(stmt);
            ensure(!text.empty(), "a statement was not lowered");
            line(text);
        }
    }
}

} // namespace kgenc::c
