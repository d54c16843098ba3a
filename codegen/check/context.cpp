#include "codegen/check/context.hpp"

#include "codegen/check/limits.hpp"

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind checking_too_deep{"checking-too-deep"};
constexpr DiagnosticKind too_much_inlining{"too-much-inlining"};
constexpr size_t longest_trail = 4;

} // namespace

void fail(DiagnosticKind kind, Location location, std::string message, std::vector<Note> notes) {
    throw Diagnostic{kind, location, std::move(message), std::move(notes)};
}

void Context::emit(Stmt stmt) const {
    if (stmt.location.file == nullptr) stmt.location = statement;
    block->push_back(std::move(stmt));
}

Block Context::collect(Callback<void()> work) {
    Block collected;
    const Setting into(block, &collected);
    work();
    return collected;
}

bool Context::attempt(Callback<void()> work) {
    try {
        work();
        return true;
    } catch (Diagnostic& diagnostic) {
        report(std::move(diagnostic));
    } catch (const Abandoned&) {
        errors++;
    }
    return false;
}

void Context::report(Diagnostic diagnostic) {
    if (diagnostic.severity == Severity::Error) errors++;
    if (diagnostics == nullptr) return;
    std::vector<Note>& notes = diagnostic.notes;
    if (frame != nullptr) notes.insert(notes.end(), frame->definitions.begin(), frame->definitions.end());
    // The outermost call is always shown, since it is the one in the user's kernel.
    for (size_t k = trail.size(); k-- > 0;)
        if (k == 0 || trail.size() - k < longest_trail) notes.push_back(trail[k]);
    diagnostics->report(std::move(diagnostic));
}

void Context::warn(DiagnosticKind kind, Location location, std::string message) {
    if (diagnostics != nullptr && !is_standard(location)) diagnostics->warning(kind, location, std::move(message));
}

Setting<int> descend(Context& cx, Location location) {
    if (cx.nesting >= limits::nesting)
        throw LimitPassed{{checking_too_deep, location,
                           fmt::format("expressions, calls and constants nest more than {} deep", limits::nesting)}};
    if (cx.inlining && ++cx.inlined_nodes > limits::inlined_nodes)
        throw LimitPassed{{too_much_inlining, cx.trail.front().location,
                           fmt::format("calls that pass buffers copy more than {} operations into this kernel; "
                                       "use a loop for repeated calls",
                                       limits::inlined_nodes)}};
    return {cx.nesting, cx.nesting + 1};
}

} // namespace kgenc::checker
