#include "backends/gap/stack.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

constexpr int64_t saved_registers = 80;
/// The runtime's entry, and the routines for floats and 64-bit integers.
constexpr int64_t runtime_bytes = 256;
/// The maths library, and its reduction of a large angle.
constexpr int64_t maths_bytes = 256, angle_bytes = 768;
/// The checks, the driver and the DMA's calls.
constexpr int64_t launcher_bytes = 768;

int64_t slot_of(const Var& variable) { return std::max<int64_t>(variable->elements() * bytes_of(variable->type), 4); }

/// As if every local were spilled.
int64_t locals_of(Statements block) {
    int64_t own = 0, deepest = 0;
    for (const Stmt& stmt : block) {
        if (const auto* declaration = stmt.as<Declare>())
            own += declaration->value && declaration->variable->rank() > 0 ? 4 : slot_of(declaration->variable);
        for (const Block* inner : blocks_of(stmt)) deepest = std::max(deepest, own + 8 + locals_of(*inner));
    }
    return std::max(own, deepest);
}

int64_t frames_of(Statements body, std::map<FunctionRef, int64_t>& known) {
    int64_t callees = 0;
    visit_exprs(body, [&](const Expr& expr) {
        if (expr->op == Op::Math || expr->text.starts_with("fma_") || expr->text.starts_with("lgamma_")) {
            const bool has_angle = expr->text == "sin" || expr->text == "cos" || expr->text == "tan" ||
                                   expr->text.find("gamma") != std::string::npos;
            callees = std::max(callees, maths_bytes + (has_angle ? angle_bytes : 0));
        }
        if (!expr->function) return;
        if (!known.contains(expr->function))
            known[expr->function] = frames_of(expr->function->body, known) + 8 * std::ssize(expr->function->parameters);
        callees = std::max(callees, known[expr->function]);
    });
    return saved_registers + locals_of(body) + callees;
}

} // namespace

int64_t worker_stack(Statements body) {
    std::map<FunctionRef, int64_t> known;
    return runtime_bytes + frames_of(body, known);
}

int64_t launcher_stack(const KernelInterface& interface, int64_t fields, int64_t strides) {
    // The check for overlap copies two regions, and recurses once for each of their strides.
    const int64_t region = 56 + 16 * strides;
    int64_t bytes = launcher_bytes + 8 * fields + 3 * region + 2 * strides * saved_registers;
    for (const Field& field : interface.fields)
        bytes += field.role == Field::Role::Buffer  ? region
                 : field.role == Field::Role::Value ? slot_of(field.variable)
                                                    : 8;
    return bytes;
}

} // namespace kgenc::gap
