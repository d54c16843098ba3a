#include "backends/gpu/row_prefixes.hpp"

#include "backends/gpu/kept_rows.hpp"
#include "backends/gpu/shape.hpp"
#include "backends/gpu/team_body.hpp"
#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// The length of a row that the range is proved to stay within; else null.
Expr enclosing_length(const Reduction& total) {
    for (const Expr& access : certain_accesses(total.body)) {
        const std::vector<Expr>& dimensions = access->variable->dimensions;
        if (access->access.unproved == 0 && !access->access.unchecked && !dimensions.empty() &&
            scalar_of(access->operands[dimensions.size() - 1]) == total.axes[0].index)
            return dimensions.back();
    }
    return {};
}

bool has_plain_totals(const Reduction& total) {
    return std::ranges::all_of(total.accumulators, [](const Accumulator& each) {
        return each.kind != Combine::None && each.total->extents.empty();
    });
}

void keep_terms_before(Reduction& total, const Expr& end) {
    const Expr is_term = less(total.axes[0].index, end);
    total.body = only_if(is_term, std::move(total.body));
    for (const Accumulator& each : total.accumulators) {
        const Var own = local(each.term->name + "_own", each.term->type);
        rename(total.body, {{each.term, own}});
        total.body.emplace_back(Declare{each.term, select(is_term, load(own), identity_of(each.kind, own->type))});
    }
}

} // namespace

void widen_row_prefixes(Foreach& stage) {
    const VarSet changing = changing_in(stage);
    Block out;
    for (Stmt stmt : stage.body) {
        auto* total = stmt.as<Reduction>();
        if (total && total->axes.size() == 1 && is_constant(total->axes[0].begin, 0) &&
            !is_known(total->axes, changing) && has_plain_totals(*total) && !has_ranges(total->body)) {
            const Axis whole{total->axes[0].index, total->axes[0].begin, enclosing_length(*total)};
            if (whole.end &&
                std::ranges::any_of(stage.body, [&](const Stmt& each) { return runs_over(each, whole); })) {
                keep_terms_before(*total, declare(out, "end", total->axes[0].end));
                total->axes = {whole};
            }
        }
        out.push_back(std::move(stmt));
    }
    stage.body = std::move(out);
}

} // namespace kgenc::gpu
