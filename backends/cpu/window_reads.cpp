#include "backends/cpu/window_reads.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/footprint.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/lanes.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// The reads of one row of a buffer, by a point that is sure to make those at both ends.
struct WindowRow {
    Expr sample;
    Span span;
    std::set<int64_t> columns; ///< some of those that are read: more than two, if there are
};

class WindowReads {
public:
    WindowReads(const Block& body, const Var& axis, const VarSet& changing)
        : axis(axis), changing(changing), forms({axis}, body), written(written_variables(body)), steps(axis, body) {
        note(body);
    }

    /// It leaves alone the places and subscripts in a value.
    Expr shared(const Expr& value) {
        if (!touches_buffers(value) || takes_place(value->op)) return value;
        if (value->op == Op::Load) return shared_read(value);
        Operands operands = value->operands;
        for (Expr& operand : operands) operand = shared(operand);
        return with_operands(value, std::move(operands));
    }

private:
    Var axis;
    const VarSet& changing;
    IndexForms forms;
    VarSet written;
    LaneSteps steps;
    std::vector<WindowRow> rows;

    Expr shared_read(const Expr& access) {
        const std::optional<Span> span = span_along(access);
        const WindowRow* row = span ? find(access, *span) : nullptr;
        if (!row || row->columns.size() < 3 || span->low < row->span.low || span->high > row->span.high) return access;
        const Affine column = forms.of(column_of(access)).value_or(Affine{});
        Expr at = index(column.constant - row->span.low);
        for (const auto& [variable, factor] : column.terms)
            if (variable != axis) at = at + cast(Type::I64, load(variable)) * factor;
        return read_between(access, at, row->span.high - row->span.low);
    }

    static const Expr& column_of(const Expr& access) {
        return access->operands[access->variable->dimensions.size() - 1];
    }

    std::optional<Span> span_along(const Expr& access) {
        const Var& buffer = access->variable;
        if (access->op != Op::Load || !is_buffer(buffer) || buffer->dimensions.empty() || buffer->type == Type::Bool ||
            buffer->layout == Layout::Aosoa || changing.contains(buffer) || access->access.unproved != 0 ||
            mentions(access, written) || steps.step(access) != 1)
            return {};
        const std::optional<Span> span = span_of(forms, column_of(access));
        if (!span || span->axis != axis || span->scale != 1) return {};
        // The row must stay the same as the window's loop turns.
        const Affine column = forms.of(column_of(access)).value_or(Affine{});
        const auto turns = [&](const auto& term) { return column.terms.contains(term.first); };
        const auto stays = [&](const Expr& at) {
            const auto form = forms.of(at);
            return &at == &column_of(access) || (form && std::ranges::none_of(form->terms, turns));
        };
        return std::ranges::all_of(access->indices(), stays) ? span : std::nullopt;
    }

    WindowRow* find(const Expr& access, const Span& span) {
        const auto found = std::ranges::find_if(rows, [&](const WindowRow& row) {
            if (row.sample->variable != access->variable || !same(row.span.base, span.base)) return false;
            for (size_t k = 0; k < access->variable->rank(); k++)
                if (k + 1 != access->variable->dimensions.size() && !same(row.sample->operands[k], access->operands[k]))
                    return false;
            return true;
        });
        return found == rows.end() ? nullptr : &*found;
    }

    void note(Statements block) {
        if (jumps_out(block)) return;
        for (const Expr& access : certain_accesses(block)) {
            const std::optional<Span> span = span_along(access);
            if (!span) continue;
            WindowRow* row = find(access, *span);
            if (!row) row = &rows.emplace_back(WindowRow{access, *span});
            row->span.low = std::min(row->span.low, span->low);
            row->span.high = std::max(row->span.high, span->high);
            row->columns.insert({span->low, std::min(span->low + 1, span->high), span->high});
        }
        for (const Stmt& stmt : block)
            if (const auto* loop = stmt.as<For>(); loop && !loop->step && trip_count(axes_of(stmt)).value_or(0) > 0)
                note(loop->body);
    }
};

} // namespace

void share_window_reads(Block& body, const Var& axis, const VarSet& changing) {
    const auto is_tap = [&](const Expr& expr) {
        return expr->op == Op::Load && is_buffer(expr->variable) && !expr->variable->dimensions.empty() &&
               scalar_of(expr->operands[expr->variable->dimensions.size() - 1]) != axis;
    };
    if (!contains_expr(body, is_tap)) return;
    WindowReads window(body, axis, changing);
    edit_stmts(body, [&](Stmt& stmt) {
        auto* store = stmt.as<Store>();
        auto* declaration = stmt.as<Declare>();
        if (Expr* value = store ? &store->value : declaration ? &declaration->value : nullptr; value && *value)
            *value = window.shared(*value);
    });
}

} // namespace kgenc::cpu
