#include "codegen/analysis/prover/meetings.hpp"

#include "codegen/analysis/prover/integer_ops.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace kgenc::prover {
namespace {

/// Whether the border rule can take the index somewhere else.
bool is_redirected(const Terms& terms, const Site& site, size_t position) {
    const ir::Border border = site.border(position);
    if (border == ir::Border::None || border == ir::Border::Value) return false;
    const Linear& index = site.indices[position];
    return !terms.plainly_not_negative(index, {}) || !terms.plainly_not_negative(site.shape[position] - 1 - index, {});
}

Linear element_index(Terms& terms, const Site& site, size_t position) {
    if (!is_redirected(terms, site, position)) return site.indices[position];
    return through_border(terms, site.border(position), site.indices[position], site.shape[position]);
}

/// Where it runs and touches memory.
Formula touches(const Site& site) {
    Formula all = facts_of(site.known);
    for (size_t k = 0; k < site.indices.size(); k++) {
        if (site.border(k) == ir::Border::Value) all = std::move(all) && site.inside(k);
        if (site.border(k) != ir::Border::None) all = std::move(all) && at_least(site.shape[k], 1);
    }
    return all;
}

/// Whatever their atoms are, as `2 * i` and `2 * j + 1` are.
bool never_equal(const Linear& first, const Linear& second) {
    if (first.constant == second.constant) return false;
    Wide step = 0;
    for (const Linear* side : {&first, &second})
        for (const Term& term : side->terms)
            for (Wide other = term.factor; other != 0;) step = std::exchange(other, step % other);
    return step == 0 || (first.constant - second.constant) % step != 0;
}

bool plainly_apart(const Site& first, const Site& second) {
    for (size_t k = 0; k < first.indices.size(); k++) {
        const Linear &a = first.indices[k], &b = second.indices[k];
        const bool is_direct = first.border(k) == ir::Border::None && second.border(k) == ir::Border::None;
        if (is_direct && never_equal(a, b)) return true;
    }
    return false;
}

/// Whether each of the loop's indices can be read off an index that the two have in common, so that they meet only
/// within one turn. This settles most pairs without the solver.
bool plainly_in_one_turn(const Terms& terms, const Site& first, const Site& second, const Loop& loop,
                         size_t positions = SIZE_MAX) {
    std::set<AtomId> equal;
    for (size_t k = 0; k < std::min(first.indices.size(), positions); k++) {
        const Linear& index = first.indices[k];
        if (index != second.indices[k] || is_redirected(terms, first, k) || is_redirected(terms, second, k)) continue;
        std::vector<AtomId> moving;
        for (const Term& term : index.terms)
            if (terms[term.atom].traits.newest >= loop.boundary) moving.push_back(term.atom);
        if (moving.size() == 1) equal.insert(moving[0]);
    }
    return !loop.indices.empty() &&
           std::all_of(loop.indices.begin(), loop.indices.end(), [&](AtomId id) { return equal.contains(id); });
}

/// The atoms of `second` from `boundary` on are twins.
Formula meet(Terms& terms, const Site& first, const Site& second, AtomId boundary, const Formula& when) {
    Formula same;
    for (size_t k = 0; k < first.indices.size(); k++) {
        const Linear one = element_index(terms, first, k);
        same = std::move(same) && equal(one, terms.twin(element_index(terms, second, k), boundary));
    }
    if (same.is_false()) return same;
    return std::move(same) && when && touches(first) && terms.twin(touches(second), boundary);
}

} // namespace

std::span<const Loop* const> common_loops(const Site& first, const Site& second) {
    const auto ends = std::mismatch(first.loops.begin(), first.loops.end(), second.loops.begin(), second.loops.end());
    return {first.loops.begin(), ends.first};
}

Formula different_turns(Terms& terms, const Loop& loop) {
    Formula any = truth(false);
    for (const AtomId id : loop.indices)
        any = std::move(any) || unequal(Linear::of(id), terms.twin(Linear::of(id), loop.boundary));
    return any;
}

Formula meet_across_points(Terms& terms, const Site& first, const Site& second, const Loop& loop) {
    if (loop.indices.empty() || plainly_apart(first, second) || plainly_in_one_turn(terms, first, second, loop))
        return truth(false);
    return meet(terms, first, second, loop.boundary, different_turns(terms, loop));
}

bool keep_to_their_points(const Terms& terms, std::span<const Site* const> sites) {
    const Site& first = *sites.front();
    const size_t rank = first.array()->dimensions.size();
    return std::all_of(sites.begin(), sites.end(), [&](const Site* site) {
        return std::ranges::equal(std::span(first.indices).first(rank), std::span(site->indices).first(rank)) &&
               std::ranges::all_of(site->loops, [&](const Loop* loop) {
                   return !loop->parallel || plainly_in_one_turn(terms, *site, *site, *loop, rank);
               });
    });
}

Formula meet_in_order(Terms& terms, const Site& earlier, const Site& later) {
    Formula any = truth(false);
    if (plainly_apart(earlier, later)) return any;
    if (&earlier < &later) any = meet(terms, later, earlier, std::numeric_limits<AtomId>::max(), truth(true));
    for (const Loop* loop : common_loops(earlier, later)) {
        if (loop->parallel || plainly_in_one_turn(terms, earlier, later, *loop)) continue;
        Formula turn_before;
        if (loop->indices.size() == 1) {
            const Linear turn = Linear::of(loop->indices[0]);
            turn_before = less(terms.twin(turn, loop->boundary), turn);
        }
        any = std::move(any) || meet(terms, later, earlier, loop->boundary, turn_before);
    }
    return any;
}

std::map<ir::Var, std::vector<const Site*>> sites_by_buffer(const Model& model) {
    std::map<ir::Var, std::vector<const Site*>> sites;
    for (const Site& site : model.sites)
        if (site.array()->storage == ir::Storage::Buffer) sites[site.array()].push_back(&site);
    return sites;
}

} // namespace kgenc::prover
