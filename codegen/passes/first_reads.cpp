#include "codegen/passes/first_reads.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/early_checks.hpp"

#include <algorithm>

namespace kgenc::ir {

namespace {

/// More would cost more threads than the overlap is worth.
constexpr int64_t most_bytes = 384;

/// Compilers move a load down to its first use, though a division on the way is a branch that waits.
void append_after_reads(Block& reads, Block rest, bool has_fetched) {
    if ((has_fetched || !reads.empty()) && has_slow_arithmetic(rest))
        reads.emplace_back(Evaluate{intrinsic("hold_reads", Type::Void)});
    append(reads, std::move(rest));
}

/// Whether the statements, of which the first declares a variable, only fill it from buffers.
bool only_read(Statements statements) {
    const Var& filled = statements[0].as<Declare>()->variable;
    VarSet written = written_variables(statements);
    written.erase(filled);
    return written.empty() && touches_buffers(statements) && !can_fault(statements) &&
           !has_slow_arithmetic(statements) && !contains_open_loop(statements) && !jumps_out(statements) &&
           !contains_op(statements, Op::Call);
}

/// Takes out of the body the reads that could stand at its start.
Block take_reads(Block& body) {
    Block reads, rest;
    VarSet changed, seen;
    int64_t bytes = 0;
    size_t next = 0;
    while (next < body.size() && !writes_buffers(only(body[next])) && !jumps_out(only(body[next]))) {
        const auto* declaration = body[next].as<Declare>();
        const bool is_record = declaration && !declaration->value && next + 1 < body.size() && body[next + 1].is<For>();
        const Statements part = Statements(body).subspan(next, is_record ? 2 : 1);
        // A second copy of a record shares the first's registers.
        VarSet buffers = buffers_among(read_variables(part));
        const bool is_new = declaration && !std::includes(seen.begin(), seen.end(), buffers.begin(), buffers.end());
        const int64_t more = is_new ? declaration->variable->elements() * bytes_of(declaration->variable->type) : 0;
        const bool moves =
            declaration && bytes + more <= most_bytes && only_read(part) && !intersect(free_variables(part), changed);
        const Statements taken = moves ? part : part.first(1);
        if (moves) {
            bytes += more;
            seen.merge(buffers);
        } else {
            changed.merge(changed_variables(taken));
        }
        append(moves ? reads : rest, Block(taken.begin(), taken.end()));
        next += taken.size();
    }
    rest.insert(rest.end(), body.begin() + static_cast<ptrdiff_t>(next), body.end());
    body = std::move(rest);
    return reads;
}

/// Only then are the checks enough of the work to be worth a second copy of the body.
bool checks_fields(Statements body) {
    return !contains_open_loop(body) &&
           contains_stmt(body, [](const Stmt& stmt) { return stmt.is<For>() && can_fault(only(stmt)); });
}

/// Behind an `&&`, each table's load would wait for the one before.
void read_tables(const Expr& test, Block& choice, Block& reads) {
    visit(test, [&](const Expr& entry) {
        const auto is_entry = [&](const Expr& expr) { return same(expr, entry); };
        if (entry->op == Op::Load && is_buffer(entry->variable) && contains_expr(choice, is_entry))
            replace_value(choice, entry, declare(reads, entry->variable->name + "_entry", entry));
    });
}

} // namespace

bool waits_between_reads(Statements body) { return has_slow_arithmetic(body) || checks_fields(body); }

Block with_reads_first(Block body, std::span<const Axis> axes, bool has_fetched) {
    if (!waits_between_reads(body)) return body;
    Block out = take_reads(body), unchecked = clone(body);
    const Expr is_safe = checks_fields(body) ? check_early(unchecked, axes, written_variables(body)) : boolean(true);
    if (!is_constant(is_safe, 1)) {
        Block quick = take_reads(unchecked);
        append_after_reads(quick, std::move(unchecked), false);
        // The body with its checks is left to report what is wrong.
        body = {If{is_safe, std::move(quick), std::move(body)}};
        read_tables(is_safe, body, out);
    }
    append_after_reads(out, std::move(body), has_fetched);
    return out;
}

} // namespace kgenc::ir
