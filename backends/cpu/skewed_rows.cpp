#include "backends/cpu/skewed_rows.hpp"

#include "backends/cpu/lane_steps.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

/// Narrower elements wait for their shuffles, and short rows for the parts of lines at their ends.
Expr suits_skewing(const Axis& band, const Axis& row, const Block& body, int64_t most_rows,
                   const LaneSetting& setting) {
    constexpr int64_t long_row_bytes = 4096;
    const auto* store = body.back().as<Store>();
    if (!setting.streams || !store || !is_buffer(store->target->variable)) return boolean(false);
    const Expr& target = store->target;
    const int64_t bytes = bytes_of(target->type);
    const VarSet own = changed_variables(body);
    if (bytes < 4 || target->access.unproved != 0 || target->variable->layout == Layout::Aosoa ||
        LaneSteps(row.index, body).step(target) != 1 ||
        !std::ranges::all_of(target->indices(), [&](const Expr& at) { return is_invariant(at, own); }) ||
        !buffers_among(written_variables(Statements(body).first(body.size() - 1))).empty())
        return boolean(false);
    return both(both(has_masks(), equal(setting.count, widest_register / bytes)),
                both(at_least(row.end - row.begin, long_row_bytes / bytes), at_most(band.end - band.begin, most_rows)));
}

void skew_store(Block& body, const Var& band, const Axis& row, const SkewedSquare& square, const LaneSetting& setting) {
    const Store store = *body.back().as<Store>();
    body.pop_back();
    const Expr lanes = load(setting.count), value = declare(body, "value", each_lane(store.value, setting));
    Block skewed;
    const Expr lead = declare(skewed, "lead", square.lead);
    const Expr line = substitute(store.target, {{row.index, row.index + (lead - lanes)}});
    skewed.emplace_back(If{both(less(row.begin, square.start), less(square.start, square.whole_end)),
                           {Store{line, slide_lanes(square.kept, value, lead)}}});
    skewed.emplace_back(Store{square.kept, value});
    // A row's ends go through the cache.
    const Substitution next_end{
        {band, band + lanes},
        {row.index, select(equal(square.start, row.begin), row.begin, minimum(square.start + lanes, row.end) - 1)}};
    const Expr is_left =
        either(less(row.index, row.begin + lead), at_least(row.index, square.whole_end + (lead - lanes)));
    skewed.emplace_back(If{either(equal(square.start, row.begin), at_least(square.start + lanes, square.whole_end)),
                           {prefetch(substitute(store.target, next_end)), If{is_left, {Store{store.target, value}}}}});
    body.emplace_back(If{square.is_skewed, std::move(skewed), {Store{store.target, value}}});
}

} // namespace kgenc::cpu
