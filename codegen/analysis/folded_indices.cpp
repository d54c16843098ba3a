#include "codegen/analysis/folded_indices.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/prover/model.hpp"
#include "codegen/analysis/prover/solver.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

using prover::Linear, prover::Site;

/// Null unless the value is a small sum of the indices around the site that rises with a point's.
Expr as_sum_of_indices(const Linear& value, const Site& site) {
    constexpr int64_t largest = 1 << 10;
    Expr sum = index(0);
    size_t count = 0;
    bool follows_point = false;
    for (const prover::Loop* loop : site.loops)
        for (size_t k = 0; k < loop->indices.size(); k++) {
            const prover::Wide factor = value.factor_of(loop->indices[k]);
            if (factor == 0 || prover::magnitude(factor) > largest) continue;
            sum = sum + cast(Type::I64, load(loop->variables[k])) * static_cast<int64_t>(factor);
            follows_point |= loop->parallel && factor > 0;
            count++;
        }
    if (!follows_point || count < value.terms.size() || prover::magnitude(value.constant) > largest) return {};
    return sum + static_cast<int64_t>(value.constant);
}

/// What the value chooses among.
void list_choices(const prover::Terms& terms, const Linear& value, std::set<Linear>& choices) {
    constexpr size_t most_choices = 12;
    for (const prover::Term& term : value.terms) {
        if (terms[term.atom].kind != prover::Atom::Kind::Choice) continue;
        for (const Linear& choice : terms[term.atom].operands)
            if (choices.size() < most_choices && choices.insert(choice).second) list_choices(terms, choice, choices);
    }
}

/// One fold is enough to compare with, since the index is known to be in range.
prover::Formula differs(const Linear& index, Border border, const Linear& at, const Linear& size) {
    const Linear last = size - 1;
    const Linear before = border == Border::Clamp ? 0 : border == Border::Wrap ? at + size : -at;
    const Linear after = border == Border::Clamp ? last : border == Border::Wrap ? at - size : last * 2 - at;
    return (prover::less(at, 0) && prover::unequal(index, before)) ||
           (prover::less(last, at) && prover::unequal(index, after)) ||
           (prover::between(at, 0, last) && prover::unequal(index, at));
}

FoldedIndex find_fold(const prover::Terms& terms, prover::Solver& solver, const Site& site, size_t dimension) try {
    constexpr prover::Interval far_from_overflow{-4 * largest_size, 4 * largest_size};
    const Linear& index = site.indices[dimension];
    std::set<Linear> choices;
    list_choices(terms, index, choices);
    for (const Linear& choice : choices) {
        const Expr at = as_sum_of_indices(choice, site);
        if (!at || !terms.range(choice).within(far_from_overflow)) continue;
        for (const Border border : {Border::Clamp, Border::Wrap, Border::Mirror})
            if (solver.impossible(differs(index, border, choice, site.shape[dimension]) && facts_of(site.known)))
                return {border, at};
    }
    return {};
} catch (const prover::TooComplex&) {
    return {};
}

} // namespace

FoldedIndices::FoldedIndices(const Kernel& kernel) {
    prover::Model model(kernel);
    prover::Solver solver(model.terms, model.required);
    for (const Site& site : model.sites) {
        if (!is_buffer(site.array()) || site.writes || site.access->access != Access{}) continue;
        for (size_t k = 0; k < site.array()->dimensions.size(); k++) {
            const FoldedIndex own = find_fold(model.terms, solver, site, k);
            // One node may stand in several places.
            FoldedIndex& known = found.try_emplace({site.access.get(), k}, site.access, own).first->second.second;
            if (known.at && (known.border != own.border || !same(known.at, own.at))) known = {};
        }
    }
}

FoldedIndex FoldedIndices::at(const Expr& access, size_t dimension) const {
    const auto entry = found.find({access.get(), dimension});
    return entry == found.end() ? FoldedIndex{} : entry->second.second;
}

} // namespace kgenc::ir
