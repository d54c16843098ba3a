#include "codegen/check/expressions.hpp"
#include "codegen/check/limits.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind unknown_name{"unknown-name"};
constexpr DiagnosticKind redeclared{"redeclared"};
constexpr DiagnosticKind unused_name{"unused-name"};
constexpr DiagnosticKind not_a_type{"not-a-type"};
constexpr DiagnosticKind recursion{"recursion"};
constexpr DiagnosticKind calls_too_deep{"calls-too-deep"};

/// A suggestion costs a walk over every name.
constexpr size_t most_messages_with_hints = 100;

/// What to write in place of a name from C, CUDA, OpenCL or a standard module that was not imported.
std::string advice_for(const std::string& name) {
    static constexpr std::pair<std::string_view, std::string_view> advice[] = {
        {" threadIdx blockIdx blockDim gridDim get_global_id get_local_id get_group_id get_global_size ",
         "there are no threads; write 'foreach (i : n)' for an index at each point"},
        {" __syncthreads __syncwarp barrier ",
         "there are no barriers; each foreach sees the writes of those before it"},
        {" atomicAdd atomicMin atomicMax atomic_add atomic_min atomic_max ",
         "give the buffer 'reduce(sum)', 'reduce(min)' or 'reduce(max)', and write 'a(i) += v'"},
        {" printf assert ", "kernels cannot print or stop; 'require(condition);' checks sizes and by-value arguments"},
        {" M_PI CUDART_PI CUDART_PI_F ", "write 'pi'"},
        {" INFINITY HUGE_VAL ", "write 'inf'"},
        {" NAN ", "write 'nan'"},
        {" FLT_MAX DBL_MAX INT_MAX UINT_MAX ", "write 'highest(T)'"},
        {" FLT_EPSILON DBL_EPSILON ", "write 'epsilon(T)'"},
        {" char short long unsigned uint uchar ushort ulong size_t int8_t int16_t int32_t int64_t uint8_t uint16_t "
         "uint32_t uint64_t ",
         "the integer types are i8 to i64, u8 to u64 and index"},
        {" half __half ", "write 'f16'"},
        {" float2 float3 float4 double2 double3 ", "write a fixed array, such as 'f32 v[3]'"},
        {" sinc bessel_j0 bessel_j1 bessel_jn sine_integral ", "it needs 'import <special>;'"},
        {" hash32 hash64 uniform32 uniform64 ", "it needs 'import <random>;'"},
    };
    for (const auto& [names, text] : advice)
        if (names.find(" " + name + " ") != std::string_view::npos) return fmt::format("; {}", text);
    const size_t begin = name.starts_with("__") ? 2 : 0;
    const std::string plain = name.substr(begin, name.size() - begin - 1);
    if (name.ends_with('f') && is_builtin_function(plain))
        return fmt::format("; write '{}', which computes at the precision of its arguments", plain);
    return "";
}

} // namespace

void in_scope(Context& cx, Callback<void()> work) {
    Frame& frame = *cx.frame;
    const Pushed scope(frame.scopes, {});
    const Setting indices(frame.indices, frame.indices);
    const int errors = cx.errors;
    work();
    // A statement that was given up may have used the name.
    if (cx.errors != errors) return;
    for (const auto& [name, symbol] : frame.scopes.back())
        if (symbol->warn_if_unused && !symbol->used && !name.starts_with('_'))
            cx.warn(unused_name, symbol->name.location, fmt::format("'{}' is never used", name));
}

void in_frame(Context& cx, Frame frame, Location call, Callback<void()> work) {
    const syntax::Routine* routine = frame.routine;
    std::optional<Pushed<const syntax::Routine*>> running;
    if (routine != nullptr) {
        if (const auto first = std::find(cx.active.begin(), cx.active.end(), routine); first != cx.active.end()) {
            const auto name = [](const syntax::Routine* caller) { return caller->name.text; };
            fail(recursion, call,
                 fmt::format("there is no recursion, but '{0}' calls itself: {1} -> {0}", routine->name.text,
                             join(std::span(first, cx.active.end()), " -> ", name)));
        }
        if (cx.active.size() > limits::call_depth) fail_calls_too_deep(call);
        running.emplace(cx.active, routine);
    }
    const Setting current(cx.frame, &frame);
    in_scope(cx, work);
}

void fail_calls_too_deep(Location call) {
    throw LimitPassed{{calls_too_deep, call, fmt::format("calls nest more than {} deep", limits::call_depth)}};
}

Symbol& declare_symbol(Context& cx, Symbol symbol) {
    symbol.depth = cx.frame->depth;
    symbol.serial = cx.symbols.size();
    Symbol& stored = cx.symbols.emplace_back(std::move(symbol));
    Symbol*& entry = cx.frame->scopes.back()[stored.name.text];
    if (entry != nullptr)
        cx.report({redeclared,
                   stored.name.location,
                   fmt::format("'{}' is already declared", stored.name.text),
                   {declared_here(*entry)}});
    entry = &stored;
    return stored;
}

Symbol* find_local(Context& cx, const std::string& name) {
    const auto& scopes = cx.frame->scopes;
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
        if (const auto found = scope->find(name); found != scope->end()) return found->second;
    return nullptr;
}

Global* find_global(Context& cx, const std::string& name, Location use) {
    if (const auto found = cx.globals.find(name); found != cx.globals.end() && !is_standard(use)) return &found->second;
    const auto found = cx.standard_globals.find(name);
    return found == cx.standard_globals.end() ? nullptr : &found->second;
}

Symbol* find_symbol(Context& cx, const std::string& name, Location use) {
    Symbol* symbol = find_local(cx, name);
    if (symbol == nullptr) {
        Global* global = find_global(cx, name, use);
        if (global == nullptr) return nullptr;
        symbol = &resolve_global(cx, *global, use);
    }
    symbol->used = true;
    if (symbol->kind == Symbol::Kind::Unknown) throw Abandoned{};
    std::vector<Note>& notes = cx.frame->definitions;
    for (const Note& note : symbol->definitions)
        if (std::ranges::count(notes, note.location, &Note::location) == 0) notes.push_back(note);
    return symbol;
}

void fail_unknown_name(Context& cx, const std::string& name, Location use) {
    std::string hint = advice_for(name);
    if (hint.empty() && cx.diagnostics != nullptr && cx.diagnostics->all().size() < most_messages_with_hints) {
        std::vector<std::string> candidates;
        for (const auto& scope : cx.frame->scopes)
            for (const auto& entry : scope) candidates.push_back(entry.first);
        for (const auto* globals : {&cx.globals, &cx.standard_globals})
            for (const auto& entry : *globals) candidates.push_back(entry.first);
        for (std::string& builtin : builtin_names()) candidates.push_back(std::move(builtin));
        candidates.insert(candidates.end(), {"bool", "int", "float", "double", "index", "f32", "f64", "i32"});
        hint = did_you_mean(name, candidates);
    }
    fail(unknown_name, use, fmt::format("'{}' is not declared{}", name, hint));
}

bool is_standard(Location location) {
    return location.file != nullptr && !location.file->on_disk && location.file->path.starts_with('<');
}

Note declared_here(const Symbol& symbol) {
    return {symbol.name.location, fmt::format("'{}' is declared here", symbol.name.text)};
}

std::string_view describe(const Symbol& symbol) {
    switch (symbol.kind) {
    case Symbol::Kind::Buffer: return "a buffer";
    case Symbol::Kind::Type: return "a type";
    case Symbol::Kind::Function:
    case Symbol::Kind::Builtin: return "a function";
    case Symbol::Kind::Kernel: return "a kernel";
    default: return symbol.read_only.empty() ? "a variable" : symbol.read_only;
    }
}

std::optional<Type> builtin_type(std::string_view name) {
    if (name == "int") return Type::I32;
    if (name == "float") return Type::F32;
    if (name == "double") return Type::F64;
    if (name == "index") return Type::I64;
    for (int type = 0; type < static_cast<int>(Type::Void); type++)
        if (name_of(static_cast<Type>(type)) == name) return static_cast<Type>(type);
    return {};
}

Type resolve_type(Context& cx, const syntax::Name& name) {
    if (const Symbol* symbol = find_symbol(cx, name.text, name.location)) {
        if (symbol->kind == Symbol::Kind::Type) return symbol->type;
        fail(not_a_type, name.location, fmt::format("'{}' is {}, not a type", name.text, describe(*symbol)),
             {declared_here(*symbol)});
    }
    if (const auto type = builtin_type(name.text)) return *type;
    if (name.text == "auto" || name.text == "void" || name.text == "type" || name.text == "function")
        fail(not_a_type, name.location, fmt::format("'{}' cannot be used here; name a number type or bool", name.text));
    fail_unknown_name(cx, name.text, name.location);
}

Type resolve_type(Context& cx, const syntax::Expr& name) {
    if (name.kind != syntax::Expr::Kind::Name) fail(not_a_type, name.location, "expected the name of a type");
    return resolve_type(cx, syntax::Name{name.text, name.location});
}

std::string spelling_of(Context& cx, const syntax::Expr& expr) {
    std::string spelling = expr.text;
    if (const Symbol* symbol = find_local(cx, expr.text)) spelling += fmt::format("#{}", symbol->serial);
    for (const syntax::Binding& binding : expr.bindings)
        spelling += fmt::format("[{}:{}:{}]", binding.index.text, binding.begin ? spelling_of(cx, *binding.begin) : "",
                                spelling_of(cx, binding.end));
    for (const syntax::Expr& operand : expr.operands) spelling += "(" + spelling_of(cx, operand) + ")";
    return spelling;
}

} // namespace kgenc::checker
