#include "backends/python/binding.hpp"

#include "backends/c/interface.hpp"
#include "backends/python/axes.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "parser/diagnostic.hpp"
#include "parser/embedded.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <set>

namespace kgenc {
namespace {

using namespace ir;
using Strings = std::vector<std::string>;
using Role = Field::Role;

constexpr std::string_view keywords =
    " False None True and as assert async await break class continue def del elif else except finally for from global "
    "if import in is lambda nonlocal not or pass raise return try while with yield ";

/// The runtime's public names and the built-in ones that it uses, which a kernel's function must not hide.
constexpr std::string_view global_names =
    " Array KernelError bind close finish load_library annotations bool bytes dict divmod enumerate float getattr "
    "hasattr int isinstance len list object range str tuple type KeyError OSError OverflowError RuntimeError TypeError "
    "ValueError ";

constexpr std::string_view public_functions = R"(

def load_library(path: str | _os.PathLike[str]) -> None:
    """Names the shared library, before the first launch. The default lies beside this file."""
    _module.load(path)


def bind(
    kernel: _typing.Callable[_Arguments, _Result], /, *given: _Arguments.args, **named: _Arguments.kwargs
) -> _typing.Callable[[], _Result]:
    """Checks a call of one of this module's kernels, and gives a function that makes it, at less cost each time."""
    return _module.bind(kernel, given, named)


def finish() -> None:
    """Waits for every launch, and raises KernelError if a kernel faulted."""
    _module.finish()


def close() -> None:
    """Finishes, and frees what the module holds on each device. A later launch starts afresh."""
    _module.close()
)";

/// Gives out names that are distinct, legal, and not private to the runtime.
class Scope {
public:
    explicit Scope(std::string_view reserved) : reserved(reserved) {}

    std::string claim(std::string name) {
        if (name.starts_with('_')) name = "kg" + name;
        while (is_reserved(" " + name + " ") || !taken.insert(name).second) name += '_';
        return name;
    }

private:
    bool is_reserved(const std::string& word) const {
        return keywords.find(word) != std::string_view::npos || reserved.find(word) != std::string_view::npos;
    }

    std::string_view reserved;
    std::set<std::string> taken;
};

std::string tuple_of(const Strings& items) { return "(" + join(items) + (items.size() == 1 ? ",)" : ")"); }

/// Text for the inside of a docstring.
std::string escaped(std::string_view text) {
    std::string result;
    for (const char letter : text) {
        if (letter == '\\' || letter == '"') result += '\\';
        result += letter >= 0 && letter < ' ' && letter != '\n' ? ' ' : letter;
    }
    return result;
}

template <class Name>
std::string by_target(const Strings& targets, const Name& name) {
    const auto entry = [&](const std::string& target) { return fmt::format("\"{}\": \"{}\"", target, name(target)); };
    return "{" + join(targets, ", ", entry) + "}";
}

class KernelWriter {
public:
    KernelWriter(const Kernel& kernel, const std::string& module, const Strings& targets, std::string function)
        : kernel(kernel), module(module), targets(targets), function(std::move(function)),
          interface(interface_of(kernel, module, targets.front())) {
        for (const Var& argument : kernel.arguments) name_argument(argument);
        for (const Var& size : kernel.sizes) names[size] = scope.claim(size->name);
        for (const Field& field : interface.fields)
            if (field.role == Role::Length) names[field.variable] = scope.claim(field.name);
        like = scope.claim("like");
    }

    std::string text() const { return "\n\n" + description() + "\n\n" + signature() + docstring() + body(); }

private:
    void name_argument(const Var& argument) {
        if (argument->storage != Storage::Buffer || argument->layout != Layout::View) {
            names[argument] = scope.claim(argument->name);
            return;
        }
        names[argument->pool] = scope.claim(argument->name);
        names[argument->offsets] = scope.claim(argument->name + "_offsets");
        if (argument->steps) names[argument->steps] = scope.claim(argument->name + "_steps");
    }

    /// A view's pool is never allocated, since only the caller knows its length.
    static bool is_result(const Field& field) {
        return field.role == Role::Buffer && field.argument->direction == Direction::Out &&
               field.argument->layout != Layout::View;
    }

    static bool is_written(const Field& field) {
        return field.argument->direction != Direction::In &&
               (field.variable == field.argument || field.variable == field.argument->pool);
    }

    Strings names_of(std::initializer_list<Role> roles) const {
        Strings found;
        for (const Field& field : interface.fields)
            if (std::ranges::count(roles, field.role) > 0) found.push_back(names.at(field.variable));
        return found;
    }

    std::string field_text(const Field& field) const {
        const Variable& variable = *field.variable;
        const std::string& name = names.at(field.variable);
        if (field.role == Role::Strides) return fmt::format("\"strides\", \"{}\"", name);
        if (field.role == Role::Size || field.role == Role::Length) return fmt::format("\"size\", \"{}\"", name);
        if (field.role == Role::Value) {
            Strings extents;
            for (const int64_t extent : variable.extents) extents.push_back(std::to_string(extent));
            const bool shapes = std::ranges::count(interface.shape_values, field.variable, &Field::variable) > 0;
            return fmt::format("\"value\", \"{}\", \"{}\"{}{}", name, name_of(variable.type),
                               extents.empty() ? "" : ", " + tuple_of(extents), shapes ? ", shapes=True" : "");
        }
        const std::string_view direction = is_result(field) ? "out" : is_written(field) ? "inout" : "in";
        return fmt::format("\"buffer\", \"{}\", \"{}\", direction=\"{}\", strided={}{},\n               axes={}", name,
                           name_of(variable.type), direction, storage_map(variable).strided.size(),
                           field.used ? "" : ", used=False", tuple_of(python_axes(variable, names)));
    }

    std::string description() const {
        const auto launcher = [&](const std::string& target) { return interface_of(kernel, module, target).launcher; };
        const auto line = [&](const Field& field) { return "        _Field(" + field_text(field) + "),\n"; };
        return fmt::format("_kernel_{0} = _Kernel(\n    _module,\n    \"{0}\",\n    {1},\n    [\n{2}    ],\n)\n",
                           function, by_target(targets, launcher), join(interface.fields, "", line));
    }

    static std::string annotation(const Field& field) {
        if (field.role == Role::Buffer) return is_result(field) || !field.used ? "Array | None" : "Array";
        const Type type = field.variable->type;
        std::string text = type == Type::Bool ? "bool" : is_float(type) ? "float" : "int";
        for (size_t k = 0; k < field.variable->extents.size(); k++) text = fmt::format("_typing.Sequence[{}]", text);
        return text;
    }

    std::string signature() const {
        Strings parameters, results;
        for (const Field& field : interface.fields) {
            if (field.role != Role::Value && field.role != Role::Buffer) continue;
            if (is_result(field)) results.emplace_back("Array");
            // Python allows no parameter without a default after one that has one.
            const std::string_view value = is_result(field) ? " = None" : results.empty() ? "" : " = _REQUIRED";
            parameters.push_back(fmt::format("{}: {}{}", names.at(field.variable), annotation(field), value));
        }
        parameters.emplace_back("*");
        for (const std::string& size : names_of({Role::Size})) parameters.push_back(size + ": int | None = None");
        parameters.push_back(like + ": Array | None = None");
        const std::string result = results.empty()       ? "None"
                                   : results.size() == 1 ? "Array"
                                                         : "tuple[" + join(results) + "]";
        return fmt::format("def {}(\n    {},\n) -> {}:\n", function, join(parameters, ",\n    "), result);
    }

    std::string docstring() const {
        std::string text = kernel.comment.empty() ? "Launches " + kernel.name + "." : kernel.comment;
        text += "\n";
        for (const Var& argument : kernel.arguments)
            text += fmt::format("\n{}{}{}", declaration_text(*argument), argument->comment.empty() ? "" : ": ",
                                argument->comment);
        const std::string inside = escaped(text);
        const auto indent = [](std::string_view line) { return line.empty() ? "\n" : fmt::format("    {}\n", line); };
        return join(split_lines("\"\"\"" + inside + "\n\"\"\""), "", indent);
    }

    std::string body() const {
        Strings sizes, results;
        size_t position = 0;
        for (const Field& field : interface.fields) {
            if (field.role == Role::Size) sizes.push_back(names.at(field.variable));
            if (field.role == Role::Length) sizes.emplace_back("None");
            if (is_result(field)) results.push_back(fmt::format("_arrays[{}]", position));
            if (field.role == Role::Buffer) position++;
        }
        const std::string launch =
            fmt::format("_kernel_{}.launch({}, {}, {}, {})", function, tuple_of(names_of({Role::Buffer})),
                        tuple_of(names_of({Role::Value})), tuple_of(sizes), like);
        if (results.empty()) return fmt::format("    {}\n", launch);
        return fmt::format("    _arrays = {}\n    return {}\n", launch, join(results));
    }

    const Kernel& kernel;
    const std::string& module;
    const Strings& targets;
    std::string function;
    KernelInterface interface;
    Scope scope{""};
    PythonNames names;
    std::string like;
};

/// With arrays.py, less its imports, in place of the line that imports it.
std::string runtime_text() {
    std::string text(embedded_text("backends/python/support/runtime.py"));
    std::string_view arrays = embedded_text("backends/python/support/arrays.py");
    arrays.remove_prefix(arrays.find("\n\n", arrays.rfind("\nimport ")) + 2);
    const size_t line = text.find("from .arrays import");
    return text.replace(line, text.find('\n', line) - line, arrays);
}

} // namespace

std::string python_file_name(std::string_view module) { return fmt::format("{}.py", module); }

std::string python_binding(const Module& module, const std::string& name, const Strings& targets) {
    Strings callable;
    for (const char* target : {"cuda", "opencl", "cpu"})
        if (std::ranges::count(targets, target) > 0) callable.emplace_back(target);
    if (callable.empty()) throw UserError("--python needs one of the targets cuda, opencl and cpu");

    std::string text = fmt::format("# Generated by kgenc. Do not edit.\n\"\"\"The kernels of {0}, called in lib{0}.so. "
                                   "Their functions are at the end of this file.\"\"\"\n\n{1}",
                                   name, runtime_text());
    text += fmt::format("\n\n_module = _Module(\"{}\", {})\n{}", name,
                        by_target(callable, [&](const std::string& target) { return handle_name(name, target); }),
                        public_functions);
    Scope functions(global_names);
    for (const Kernel& kernel : module.kernels)
        text += KernelWriter(kernel, name, callable, functions.claim(kernel.name)).text();
    return text;
}

} // namespace kgenc
