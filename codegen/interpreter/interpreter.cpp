#include "codegen/interpreter/interpreter.hpp"

#include "codegen/interpreter/buffers.hpp"
#include "codegen/interpreter/compiler.hpp"
#include "codegen/interpreter/machine.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc {

using namespace ir;
using namespace interpreter;

namespace {

/// Keeps the Requires, the statements that set the `needed` variables, and the loops and branches around both.
/// `needed` gains what those read.
Block slice(const Block& block, VarSet& needed, bool keep_jumps) {
    Block kept;
    for (const Stmt& stmt : block) {
        VarSet set = written_variables(only(stmt));
        set.merge(declared_variables(only(stmt)));
        const bool sets_needed = std::ranges::any_of(set, [&](const Var& variable) {
            return variable->storage != Storage::Buffer && needed.contains(variable);
        });
        if (!sets_needed && !contains<Require>(only(stmt)) && !(keep_jumps && jumps_out(only(stmt)))) continue;
        Stmt& copy = kept.emplace_back(stmt);
        if (stmt.is<If>() || stmt.is<For>() || stmt.is<While>())
            for (Block* inner : blocks_of(copy)) *inner = slice(*inner, needed, keep_jumps || !stmt.is<If>());
        visit_exprs(only(copy), [&](const Expr& expr) {
            if (expr->variable) needed.insert(expr->variable);
        });
    }
    return kept;
}

/// What decides a kernel's Requires, without its work. Those that depend on data are left for when they are reached.
Block requirements_of(const Block& body) {
    VarSet needed;
    Block checks;
    for (size_t known = SIZE_MAX; known != needed.size();) {
        known = needed.size();
        checks = slice(body, needed, false);
    }
    if (std::ranges::none_of(needed, [](const Var& variable) { return variable->storage == Storage::Buffer; }))
        return checks;
    std::erase_if(checks, [](const Stmt& stmt) {
        return !stmt.is<Require>() || std::ranges::any_of(read_variables(only(stmt)), [](const Var& variable) {
            return variable->storage == Storage::Buffer || variable->storage == Storage::Local;
        });
    });
    return checks;
}

Program compile(const Block& block, const Bindings& bindings, Arrays& buffers, bool bounds_errors) {
    Program program{.bounds_errors = bounds_errors};
    Compiler compiler(program, bindings, buffers);
    compiler.compile(block);
    compiler.emit({.code = Code::Stop});
    return program;
}

} // namespace

std::optional<Failure> interpret(const Kernel& kernel, const Bindings& bindings, const InterpreterOptions& options) {
    int64_t steps = options.step_limit.value_or(INT64_MAX);
    Buffers buffers;
    if (auto refusal = buffers.bind(kernel, bindings)) return refusal;

    Program checks = compile(requirements_of(kernel.body), bindings, buffers.arrays, false);
    if (auto failure = Machine(checks, steps).run()) {
        if (failure->kind == Failure::Kind::Fault) failure->kind = Failure::Kind::Refused;
        return failure;
    }

    Program program = compile(kernel.body, bindings, buffers.arrays, options.tolerances != nullptr);
    Machine machine(program, steps);
    std::optional<Failure> failure = machine.run();
    // A requirement that depends on data is met too late to refuse the launch.
    if (failure && failure->kind == Failure::Kind::Refused) failure->kind = Failure::Kind::Fault;
    if (options.tolerances != nullptr) *options.tolerances = machine.take_errors();
    return failure;
}

std::optional<Scalar> evaluate(const Expr& expr, const Bindings& bindings) {
    if (expr->op == Op::Constant) return expr->value;
    Program program;
    Arrays none;
    Compiler compiler(program, bindings, none);
    const Register result = compiler.value(expr);
    compiler.emit({.code = Code::Stop});
    int64_t steps = INT64_MAX;
    Machine machine(program, steps);
    if (machine.run()) return {};
    return machine.value_in(result);
}

std::variant<std::vector<Scalar>, Failure> evaluate_constant(const Block& block, const Var& result, int64_t& steps) {
    Program program;
    Arrays none;
    const Bindings nothing;
    Compiler compiler(program, nothing, none);
    compiler.compile(block);
    compiler.emit({.code = Code::Stop});
    const Register first = compiler.array_of(result).first;
    Machine machine(program, steps);
    if (auto failure = machine.run()) return *failure;
    std::vector<Scalar> elements(result->elements());
    for (size_t k = 0; k < elements.size(); ++k) elements[k] = machine.value_in(static_cast<Register>(first + k));
    return elements;
}

} // namespace kgenc
