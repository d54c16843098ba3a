#include "backends/cpu/windows.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/loops.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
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

} // namespace

std::optional<WindowRows> find_window_rows(const Block& body, const Var& band) {
    constexpr int64_t least_rows = 3, most_rows = 16, least_cost_a_result = 16;
    if (jumps_out(body) || uses_records(body)) return {};
    for (size_t place = 0; place < body.size(); place++) {
        const auto* loop = body[place].as<For>();
        const int64_t height = trip_count(axes_of(body[place])).value_or(0);
        if (!loop || loop->step || height < least_rows || height > most_rows || jumps_out(loop->body)) continue;
        const auto rest = std::find_if(loop->body.rbegin(), loop->body.rend(), [](const Stmt& stmt) {
                              return stmt.is<For>();
                          }).base();
        WindowRows rows{place, loop->axis, {loop->body.begin(), rest}};
        const VarSet own = declared_variables(rows.work);
        for (const Var& variable : free_variables({rest, loop->body.end()}))
            if (own.contains(variable)) rows.results.insert(variable);
        VarSet changing = changed_variables(body);
        changing.erase(rows.down.index);
        if (!rows.results.empty() && cost_of(rows.work) >= least_cost_a_result * std::ssize(rows.results) &&
            std::ranges::all_of(rows.results, [](const Var& result) { return result->extents.empty(); }) &&
            rows.down.index->type == Type::I64 && !intersect(free_variables(rows.work), changing) &&
            !can_fault(rows.work) && uses_only_sum(rows.work, band, rows.down.index))
            return rows;
    }
    return {};
}

void chain_unshared_sums(Block& body, const Var& band) {
    constexpr int64_t longest_chain = 32;
    rewrite_stmts(body, [&](Stmt stmt, Block& out) {
        auto* sum = stmt.as<Reduction>();
        if (!sum || sum->axes.size() < 2 || trip_count(sum->axes).value_or(largest_size) > longest_chain ||
            std::ranges::any_of(sum->axes,
                                [&](const Axis& down) { return uses_only_sum(sum->body, band, down.index); }))
            return out.push_back(std::move(stmt));
        append(out, std::move(sum->start));
        append(sum->body, std::move(sum->combine));
        append(out, loop_over(sum->axes, std::move(sum->body)));
    });
}

bool can_put_off_stores(const Block& body) {
    const VarSet own = changed_variables(body);
    return !uses_records(body) && std::ranges::all_of(body, [&](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        if (!store || !is_buffer(store->target->variable)) return buffers_among(written_variables(only(stmt))).empty();
        return store->target->access.unproved == 0 &&
               std::ranges::all_of(store->target->operands, [&](const Expr& at) { return is_invariant(at, own); });
    });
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
Block LoopWriter::carry_rows(const Row& row, const WindowRows& window, const Expr& origin, const Var& step, Block& body,
                             Block& before) {
    constexpr int64_t most_carried = 1024;
    const int64_t above = trip_count({&window.down, 1}).value_or(1) - 1;
    const int64_t slots = most_carried / (above * std::ssize(window.results));
    const Expr carried_to = declare(*row.before_bands, "carried_to", ranges.at(row.band.index).begin - 1);
    const Expr is_carried = declare(before, "is_carried", equal(carried_to, row.first_row));
    before.emplace_back(Store{carried_to, select(row.is_whole, row.first_row + row.rows, carried_to)});
    const Expr slot = declare(before, "slot", index(0));

    const Var at = local("d" + window.down.index->name, Type::I64);
    Block out, work = window.work, takes, keeps, turn;
    for (const Var& result : window.results) {
        const Var rows = local(result->name + "_rows", result->type, {above + plan.band_rows});
        const Var carried = local(result->name + "_carried", result->type, {slots, above});
        row.before_bands->emplace_back(Declare{.variable = carried, .zeroed = false});
        out.emplace_back(Declare{.variable = rows, .zeroed = false});
        work.emplace_back(Store{load(rows, {load(at)}), load(result)});
        takes.emplace_back(Store{load(rows, {load(at)}), load(carried, {slot, load(at)})});
        keeps.emplace_back(Store{load(carried, {slot, load(at)}), load(rows, {at + row.rows})});
        turn.emplace_back(Declare{result, load(rows, {step + (window.down.index - window.down.begin)})});
    }
    // Each row is worked out as a point of the band would, so all that was proved of its indices holds.
    work.insert(work.begin(), {Declare{row.band.index, row.first_row + maximum(at - above, 0)},
                               Declare{window.down.index, window.down.begin + minimum(at, above)}});
    const auto for_rows = [&](int64_t begin, int64_t end, Block each) {
        return clone({For{.axis = {at, index(begin), index(end)}, .body = std::move(each), .unroll = true}});
    };
    append_if(out, both(is_carried, less(slot, slots)), for_rows(0, above, std::move(takes)),
              for_rows(0, above, at_lanes(row.axis, origin, {}, work)));
    append(out, for_rows(above, above + plan.band_rows, at_lanes(row.axis, origin, {}, work)));
    append_if(out, less(slot, slots), for_rows(0, above, std::move(keeps)));
    out.emplace_back(Store{slot, slot + 1});

    For& loop = *body[window.place].as<For>();
    turn.insert(turn.end(), loop.body.begin() + std::ssize(window.work), loop.body.end());
    loop.body = std::move(turn);
    loop.unroll = true;
    return out;
}

} // namespace kgenc::cpu
