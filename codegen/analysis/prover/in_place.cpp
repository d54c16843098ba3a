#include "codegen/analysis/prover/meetings.hpp"
#include "codegen/analysis/prover/proof.hpp"

#include <algorithm>

namespace kgenc::prover {
namespace {

/// Past so many questions to the solver, a pair that needs another is not allowed in place.
constexpr int most_questions = 200;

using Sites = std::vector<const Site*>;

bool stored_alike(const ir::Variable& a, const ir::Variable& b) {
    return ir::bytes_of(a.type) == ir::bytes_of(b.type) && a.dimensions.size() == b.dimensions.size() &&
           a.extents == b.extents && a.layout != ir::Layout::View && a.layout == b.layout && a.block == b.block;
}

bool writes(const Sites& sites) {
    return std::any_of(sites.begin(), sites.end(), [](const Site* site) { return site->writes; });
}

/// Whether every point writes its own element, and reads others at a bounded distance. The solver is slow to find that
/// they meet.
bool is_window(const Terms& terms, const Site& write, const Site& read) {
    if (write.loops.size() != 1 || common_loops(write, read).empty() || !write.array()->extents.empty()) return false;
    const Loop& loop = *write.loops[0];
    if (!loop.parallel || write.known != loop.known || loop.indices.size() != write.indices.size()) return false;
    constexpr Interval near{-64, 64};
    bool is_shifted = false;
    for (size_t k = 0; k < loop.indices.size(); k++) {
        const Interval shift = terms.range(read.indices[k] - write.indices[k]);
        if (write.indices[k].lone_atom() != loop.indices[k] || !shift.within(near) ||
            terms.range(write.indices[k]).high <= 2 * near.high)
            return false;
        is_shifted = is_shifted || !shift.within({0, 0});
    }
    return is_shifted;
}

class Overlay {
public:
    explicit Overlay(Proof& proof) : proof(proof), last_question(proof.solver.questions() + most_questions) {}

    /// Whether no access of `others` can see, or overwrite, a write of `sites`.
    bool hidden_from(const Sites& sites, const Sites& others) {
        for (const Site* write : sites) {
            if (!write->writes) continue;
            for (const Site* other : others)
                if (!hidden_from(*write, *other)) return false;
        }
        return true;
    }

private:
    Proof& proof;
    int last_question;

    bool never(const Formula& formula) {
        return formula.is_false() || (proof.solver.questions() < last_question && proof.solver.impossible(formula));
    }

    bool hidden_from(const Site& write, const Site& other) {
        if (&write < &other && write.known == other.known && write.indices == other.indices) return false;
        try {
            if (is_window(proof.terms, write, other)) return false;
            for (const Loop* loop : common_loops(write, other))
                if (loop->parallel && !never(meet_across_points(proof.terms, write, other, *loop))) return false;
            return never(meet_in_order(proof.terms, write, other));
        } catch (const TooComplex&) {
            return false;
        }
    }
};

} // namespace

std::vector<ir::InPlace> find_in_place(Proof& proof, const std::vector<ir::Var>& arguments) {
    auto sites = sites_by_buffer(proof.model);
    Overlay overlay(proof);
    std::vector<ir::InPlace> pairs;
    for (auto first = arguments.begin(); first != arguments.end(); ++first) {
        for (auto second = first + 1; second != arguments.end(); ++second) {
            const Sites &a = sites[*first], &b = sites[*second];
            if (a.empty() || b.empty() || !stored_alike(**first, **second) || writes(a) == writes(b)) continue;
            if (overlay.hidden_from(a, b) && overlay.hidden_from(b, a)) pairs.push_back({*first, *second});
        }
    }
    return pairs;
}

} // namespace kgenc::prover
