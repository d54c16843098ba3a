#include "backends/cpu/windows.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/loops.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/abreast.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

bool uses_only_sum(const Expr& expr, const Var& band, const Var& down, const IndexForms& forms) {
    if (!mentions(expr, {band, down})) return true;
    if (auto form = is_integer(expr->type) ? forms.of(expr) : std::nullopt)
        if (form->terms[band] == form->terms[down]) return true;
    return !scalar_of(expr) && std::ranges::all_of(expr->operands, [&](const Expr& operand) {
        return uses_only_sum(operand, band, down, forms);
    });
}

/// Whether the block does the same for any values of the two indices that have the same sum.
bool uses_only_sum(Statements block, const Var& band, const Var& down) {
    const IndexForms forms({band, down}, block);
    return !contains_root(block, [&](const Expr& root) { return !uses_only_sum(root, band, down, forms); });
}

bool slides_down(Statements turn, const Var& band, const Var& down) { return !slides_of({band}, down, turn).empty(); }

/// The work is as much of the loop's turn as depends only on the row that it reads.
WindowRows split_turn(const For& loop, size_t place, const Var& band) {
    const VarSet inner = declared_variables(loop.body);
    const IndexForms forms({band, loop.axis.index}, loop.body);
    const auto is_apart = [&](const Expr& root) { return !uses_only_sum(root, band, loop.axis.index, forms); };
    const auto rest = std::ranges::find_if_not(loop.body, [&](const Stmt& stmt) {
        return std::ranges::includes(inner, written_variables(only(stmt)), std::less<>()) &&
               !contains_root(only(stmt), is_apart);
    });
    WindowRows rows{place, loop.axis, {loop.body.begin(), rest}};
    const VarSet own = declared_variables(rows.work);
    for (const Var& variable : free_variables({rest, loop.body.end()}))
        if (own.contains(variable)) rows.results.insert(variable);
    return rows;
}

/// Whether the results can come out of arrays. A place that did would be gathered.
bool can_keep(const WindowRows& rows, Statements rest) {
    const auto is_placed = [&](const Expr& access) {
        return is_buffer(access->variable) && mentions(access, rows.results);
    };
    return !rows.results.empty() && touches_buffers(rows.work) && !can_fault(rows.work) &&
           std::ranges::all_of(rows.results, [](const Var& result) { return result->extents.empty(); }) &&
           !intersect(rows.results, written_variables(rest)) && !contains_expr(rest, is_placed);
}

Stmt unrolled(const Var& at, int64_t begin, int64_t end, Block each) {
    return clone({For{.axis = {at, index(begin), index(end)}, .body = std::move(each), .unroll = true}})[0];
}

/// For each result, an array of its values in so many rows.
Renaming declare_rows(const WindowRows& window, int64_t count, bool zeroed, Block& out) {
    Renaming arrays;
    for (const Var& result : window.results) {
        arrays[result] = local(result->name + "_rows", result->type, {count});
        out.emplace_back(Declare{.variable = arrays[result], .zeroed = zeroed});
    }
    return arrays;
}

/// Leaves in element `at` of the arrays the results for the row that is `below` under the first of `first_row`'s
/// window. It is worked out as a point of the band would, so all that was proved of its indices holds.
Block work_of_row(const WindowRows& window, const Var& band, const Expr& first_row, const Expr& below,
                  const Renaming& arrays, const Expr& at) {
    Block work{
        Declare{band, first_row + maximum(below - window.above(), 0)},
        Declare{window.down.index, window.down.begin + cast(window.down.index->type, minimum(below, window.above()))}};
    append(work, window.work);
    for (const auto& [result, rows] : arrays) work.emplace_back(Store{load(rows, {at}), load(result)});
    return clone(std::move(work));
}

/// Makes the body take the work's results from the arrays, in which its window starts at `first`.
void use_rows(Block& body, const WindowRows& window, const Renaming& arrays, const Expr& first) {
    For& loop = *body[window.place].as<For>();
    Block turn;
    for (const auto& [result, rows] : arrays)
        turn.emplace_back(
            Declare{result, load(rows, {first + cast(Type::I64, window.down.index - window.down.begin)})});
    turn.insert(turn.end(), loop.body.begin() + std::ssize(window.work), loop.body.end());
    loop.body = std::move(turn);
    loop.unroll = true;
}

} // namespace

int64_t WindowRows::above() const { return trip_count({&down, 1}).value_or(1) - 1; }

std::vector<WindowRows> find_window_rows(const Block& body, const Var& band, int64_t least_cost) {
    constexpr int64_t least_rows = 3, most_rows = 16;
    std::vector<WindowRows> windows;
    if (jumps_out(body) || uses_records(body)) return windows;
    const VarSet changed = changed_variables(body);
    for (size_t place = 0; place < body.size(); place++) {
        const auto* loop = body[place].as<For>();
        const int64_t height = trip_count(axes_of(body[place])).value_or(0);
        if (!loop || loop->step || height < least_rows || height > most_rows || jumps_out(loop->body)) continue;
        const WindowRows rows = split_turn(*loop, place, band);
        const Statements rest = Statements(loop->body).subspan(rows.work.size());
        VarSet used = free_variables(rows.work);
        used.erase(rows.down.index);
        if (cost_of(rows.work) >= least_cost * std::ssize(rows.results) && can_keep(rows, rest) &&
            !intersect(used, changed))
            windows.push_back(rows);
    }
    return windows;
}

void order_windows(Block& body, const Var& band) {
    rewrite_stmts(body, [&](Stmt stmt, Block& out) {
        auto* sum = stmt.as<Reduction>();
        if (!sum || sum->axes.size() < 2 || !trip_count(sum->axes)) return out.push_back(std::move(stmt));
        std::vector<Axis>& axes = sum->axes;
        const auto is_shared = [&](const Axis& down) { return uses_only_sum(sum->body, band, down.index); };
        std::ranges::stable_partition(axes, is_shared);
        if (is_shared(axes[0]) || trip_count(axes) > short_nest) return out.push_back(std::move(stmt));
        // Registers hold all the rows of a small window, which are quicker to take as they lie.
        const auto goes_across = [&](const Axis& axis) { return !slides_down(sum->body, band, axis.index); };
        if (trip_count(axes) > small_window) std::ranges::stable_partition(axes, goes_across);
        append(out, std::move(sum->start));
        append(sum->body, std::move(sum->combine));
        append(out, loop_over(axes, std::move(sum->body)));
    });
}

bool has_weighted_window(const Block& body, const Var& band) {
    return std::ranges::any_of(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<For>();
        if (!loop || trip_count(axes_of(stmt)).value_or(largest_size) > short_nest) return false;
        bool slides = false;
        const For* inner = loop;
        for (;; inner = inner->body[0].as<For>()) {
            slides = slides || slides_down(inner->body, band, inner->axis.index);
            if (inner->body.size() != 1 || !inner->body[0].is<For>()) break;
        }
        return inner != loop && slides && !contains<For>(inner->body);
    });
}

bool can_put_off_stores(const Block& body) {
    const VarSet own = changed_variables(body);
    VarSet stored;
    for (const Stmt& stmt : body) {
        if (intersect(read_variables(only(stmt)), stored)) return false;
        if (!writes_buffers(only(stmt))) continue;
        const auto* store = stmt.as<Store>();
        if (!store || !is_buffer(store->target->variable) || store->target->access.unproved != 0 ||
            !std::ranges::all_of(store->target->operands, [&](const Expr& at) { return is_invariant(at, own); }))
            return false;
        stored.insert(store->target->variable);
    }
    return !uses_records(body);
}

Block put_off_stores(Block& body, const Var& step, int64_t rows, Block& before) {
    Block stores;
    for (Stmt& stmt : body) {
        auto* store = stmt.as<Store>();
        if (!store || !is_buffer(store->target->variable)) continue;
        // A conversion stays with the store, which does some of it.
        const bool converts = store->value->op == Op::Cast || store->value->op == Op::Saturate;
        const Expr value = converts ? store->value->operands[0] : store->value;
        const Expr held = load(local(store->target->variable->name + "_band", value->type, {rows}), {load(step)});
        before.emplace_back(Declare{.variable = held->variable, .zeroed = false});
        stores.emplace_back(Store{store->target, converts ? with_operands(store->value, {held}) : held});
        *store = {held, value};
    }
    return stores;
}

/// Does the work of the rows that are new to this band. That of the rows above comes from the last band, which kept it
/// for as many vectors as the stack has room for. The body then reads its row's, `step` down the band.
Block LoopWriter::carry_rows(const Row& row, std::span<const WindowRows> windows, const Expr& origin, const Var& step,
                             Block& body, Block& before) {
    constexpr int64_t most_carried = 1024;
    int64_t carried_a_slot = 0;
    for (const WindowRows& window : windows) carried_a_slot += window.above() * std::ssize(window.results);
    const int64_t slots = std::max<int64_t>(most_carried / carried_a_slot, 1);
    const Expr carried_to = declare(*row.before_bands, "carried_to", ranges.at(row.band.index).begin - 1);
    const Expr is_carried = declare(before, "is_carried", equal(carried_to, row.first_row));
    before.emplace_back(Store{carried_to, select(row.is_whole, row.first_row + row.rows, carried_to)});
    const Expr slot = declare(before, "slot", index(0));

    Block out;
    for (const WindowRows& window : windows) {
        const int64_t above = window.above();
        const Var at = local("d" + window.down.index->name, Type::I64);
        const Renaming arrays = declare_rows(window, above + plan.band_rows, false, out);
        Block takes, keeps;
        for (const auto& [result, rows] : arrays) {
            const Var carried = local(result->name + "_carried", result->type, {slots, above});
            row.before_bands->emplace_back(Declare{.variable = carried, .zeroed = false});
            takes.emplace_back(Store{load(rows, {load(at)}), load(carried, {slot, load(at)})});
            keeps.emplace_back(Store{load(carried, {slot, load(at)}), load(rows, {at + row.rows})});
        }
        const Block work = at_lanes(row.axis, origin, {},
                                    work_of_row(window, row.band.index, row.first_row, load(at), arrays, load(at)));
        append_if(out, both(is_carried, less(slot, slots)), {unrolled(at, 0, above, std::move(takes))},
                  {unrolled(at, 0, above, work)});
        out.push_back(unrolled(at, above, above + plan.band_rows, work));
        append_if(out, less(slot, slots), {unrolled(at, 0, above, std::move(keeps))});
        use_rows(body, window, arrays, load(step));
    }
    out.emplace_back(Store{slot, slot + 1});
    return out;
}

/// Takes one masked vector down the band. Each turn works out one more row of each window, and keeps the last few.
Block LoopWriter::slide_rows(const Row& row, const Axis& axis, std::span<const WindowRows> windows, const Expr& origin,
                             Block fetches, Block body) {
    const Var turn = local("turn", Type::I64);
    Block out, each;
    int64_t lead = 0;
    for (const WindowRows& window : windows) lead = std::max(lead, window.above());
    for (const WindowRows& window : windows) {
        const int64_t above = window.above();
        const Var at = local("d" + window.down.index->name, Type::I64);
        const Renaming arrays = declare_rows(window, above + 1, true, out);
        Block shifts;
        for (const auto& [result, rows] : arrays)
            shifts.emplace_back(Store{load(rows, {load(at)}), load(rows, {at + 1})});
        each.push_back(unrolled(at, 0, above, std::move(shifts)));
        const Expr below = above == lead ? turn + above : maximum(turn + above, 0);
        append(each, at_lanes(axis, origin, axis.end,
                              work_of_row(window, row.band.index, row.band.begin, below, arrays, index(above))));
        use_rows(body, window, arrays, index(0));
    }
    fetches.insert(fetches.begin(), Declare{row.band.index, row.band.begin + turn});
    append(fetches, at_lanes(axis, origin, axis.end, body));
    Renaming renaming{{row.band.index, bounded_index(ranges.at(row.band.index))}};
    append_if(each, at_least(turn, 0), clone(std::move(fetches), renaming));
    out.emplace_back(For{{turn, index(-lead), row.band.end - row.band.begin}, std::move(each)});
    return out;
}

} // namespace kgenc::cpu
