#pragma once
// The checker's state: names in scope, the routine being checked, and where statements and errors go.
#include "codegen/check/value.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

#include <deque>
#include <utility>

namespace kgenc::checker {

/// Thrown to give up on a construct whose error has been reported already.
struct Abandoned {};

/// Thrown to stop checking altogether, when a limit is passed.
struct LimitPassed {
    Diagnostic diagnostic;
};

[[noreturn]] void fail(DiagnosticKind kind, Location location, std::string message, std::vector<Note> notes = {});

/// How one routine sees a buffer. A called kernel has its own attributes for its caller's variable.
struct BufferUse {
    Access access;
    Expr border_value;
    Combine reduce = Combine::None;
    const std::vector<syntax::Expr>* dimensions = nullptr;
    std::vector<std::string> spellings; ///< of the dimensions
};

struct Symbol {
    enum class Kind : uint8_t {
        Variable, ///< `variable`, which may be a table
        Value,    ///< `value`: a scalar constant, or a name for a caller's value
        Buffer,   ///< `variable` and `buffer`
        Type,
        Function, ///< `routine`
        Builtin,  ///< the built-in function `builtin`
        Kernel,   ///< `routine`
        Unknown,  ///< its declaration was wrong or was not checked
    };
    Kind kind = Kind::Unknown;
    syntax::Name name;
    Var variable;
    Value value;
    BufferUse buffer;
    Type type = Type::Void;
    const syntax::Routine* routine = nullptr;
    std::string builtin;
    std::string_view read_only; ///< why, if it is: "a constant"
    bool warn_if_unused = false;
    std::vector<Note> definitions; ///< each -D that shaped it, if it is a constant or has extents

    bool used = false;
    int depth = 0; ///< the frame's `depth` where it was declared
    size_t serial = 0;
};

/// A top-level declaration. A param or const gets its symbol when it is first needed.
struct Global {
    enum class State : uint8_t { Waiting, Resolving, Resolved };
    State state = State::Resolved;
    Symbol* symbol = nullptr;
    const syntax::Declarator* declarator = nullptr;
    const syntax::Definition* definition = nullptr;
    bool is_param = false;
};

struct EnclosingIndex {
    std::string spelling; ///< of its range; empty if that has a beginning
    Var index;
};

/// What `return` gives.
struct Result {
    Type type = Type::Void;
    Extents extents;
    Var array;                 ///< receives an array
    Values* offered = nullptr; ///< collects the values instead, while an `auto` result is deduced
};

/// The check of one routine's body, or of a constant's value.
struct Frame {
    const syntax::Routine* routine = nullptr;
    bool is_kernel = false;
    Result result;
    std::vector<std::map<std::string, Symbol*>> scopes;
    std::vector<EnclosingIndex> indices;
    Block* requirements = nullptr; ///< what goes at the top of the enclosing kernel
    std::vector<Var> temps;
    std::set<std::string> assigned; ///< in a kernel, the names that any statement writes
    int returns = 0;
    int depth = 0; ///< enclosing foreach statements and reductions
    bool in_reduction = false;
    bool in_loop = false;           ///< one that `break` may leave
    bool conditional = false;       ///< in a loop, a foreach or a branch taken at run time
    std::set<std::string> changing; ///< names that calls within the current statement write
    std::vector<Note> definitions;  ///< each -D behind the names that the current statement has used
};

/// A function checked for one set of argument types.
struct Instance {
    FunctionRef function; ///< null if it had errors
    Result result;
    bool failed_quietly = false; ///< where errors did not count
};

/// How large a function is with all that it calls.
struct Expansion {
    int64_t nodes = 0;
    int depth = 0;
};

struct Context {
    Diagnostics* diagnostics = nullptr; ///< null while errors do not count
    Diagnostics* module_diagnostics = nullptr;
    int errors = 0;          ///< constructs given up so far
    std::vector<Note> trail; ///< the calls that led here, outermost first

    std::deque<Symbol> symbols;
    std::map<std::string, Global> globals, standard_globals;
    std::vector<const Global*> resolving;
    std::map<std::pair<const syntax::Routine*, std::string>, Instance> instances;
    std::map<const Function*, Expansion> expansions;
    std::vector<const syntax::Routine*> active; ///< routines being checked, outermost first
    std::set<const syntax::Routine*> checked;

    Frame* frame = nullptr;
    Block* block = nullptr;
    Location statement;
    bool precise = false;
    std::vector<Var>* temps = nullptr;
    VarSet indices;             ///< of ranges, and the positions that argmin and argmax give
    Ranges ranges;              ///< which know those
    Substitution launch_values; ///< locals that never change, and depend only on sizes and by-value arguments
    VarSet temporaries;         ///< results that a declaration may take over, to save a copy

    int64_t constant_steps = 0, folding_steps = 0; ///< that are left
    int64_t table_elements = 0;
    int64_t inlined_nodes = 0;
    bool inlining = false;
    int nesting = 0;

    /// Gives it the location of the current statement.
    void emit(Stmt stmt) const;
    /// Gives the statements that `work` emits.
    Block collect(Callback<void()> work);
    /// Reports the error, if any, that `work` throws, and says whether there was none.
    bool attempt(Callback<void()> work);
    void report(Diagnostic diagnostic);
    void warn(DiagnosticKind kind, Location location, std::string message);
};

/// Sets a variable until the end of the C++ scope.
template <class T>
class Setting {
public:
    Setting(T& place, std::type_identity_t<T> value) : place(place), saved(std::exchange(place, std::move(value))) {}
    Setting(const Setting&) = delete;
    ~Setting() { place = std::move(saved); }

private:
    T& place;
    T saved;
};

/// Adds to a stack until the end of the C++ scope.
template <class T>
class Pushed {
public:
    Pushed(std::vector<T>& stack, std::type_identity_t<T> value) : stack(stack) { stack.push_back(std::move(value)); }
    Pushed(const Pushed&) = delete;
    ~Pushed() { stack.pop_back(); }

private:
    std::vector<T>& stack;
};

/// Counts one node of the tree against the limits while it is checked.
[[nodiscard]] Setting<int> descend(Context& cx, Location location);

// scopes.cpp

/// Runs `work` in a new scope, and warns of the names that it leaves unused.
void in_scope(Context& cx, Callback<void()> work);
/// Runs `work` where only top-level names are seen. The frame's routine, if any, must not be running already.
void in_frame(Context& cx, Frame frame, Location call, Callback<void()> work);
[[noreturn]] void fail_calls_too_deep(Location call);
Symbol& declare_symbol(Context& cx, Symbol symbol);
Symbol* find_local(Context& cx, const std::string& name);
/// A standard module does not see the user's names.
Global* find_global(Context& cx, const std::string& name, Location use);
/// Null for a built-in or unknown name. Marks it as used, and abandons the construct if it is Unknown.
Symbol* find_symbol(Context& cx, const std::string& name, Location use);
[[noreturn]] void fail_unknown_name(Context& cx, const std::string& name, Location use);
bool is_standard(Location location);
Note declared_here(const Symbol& symbol);
/// Such as "a buffer".
std::string_view describe(const Symbol& symbol);
std::optional<Type> builtin_type(std::string_view name);
/// Of any type name but `auto` and `void`.
Type resolve_type(Context& cx, const syntax::Name& name);
/// Equal for expressions that are written alike and whose names mean the same.
std::string spelling_of(Context& cx, const syntax::Expr& expr);

// globals.cpp

void declare_globals(Context& cx, const syntax::Module& source);
Symbol& resolve_global(Context& cx, Global& global, Location use);

// names.cpp: walks over the tree that need no types

/// For code that is ruled out or never instantiated: its names must exist.
void check_names(Context& cx, const syntax::Expr& expr);
void check_names(Context& cx, std::span<const syntax::Stmt> body);
void check_names(Context& cx, const syntax::Routine& function);
/// The names that a statement's own expressions pass as `out` or `inout` arguments.
std::set<std::string> names_passed_out(Context& cx, const syntax::Stmt& stmt);
/// Those, and the targets of assignments, at any depth.
std::set<std::string> written_names(Context& cx, const std::vector<syntax::Stmt>& body);
/// The names in an expression that name no value yet, in order and with repeats.
std::vector<syntax::Name> undeclared_names(Context& cx, const syntax::Expr& expr);
void visit_syntax(const std::vector<syntax::Stmt>& body, Callback<void(const syntax::Stmt&)> visitor);

} // namespace kgenc::checker
