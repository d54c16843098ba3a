#pragma once
// How indices and accesses move from one lane to the next, before anything is lowered.
#include "codegen/analysis/divergence.hpp"
#include "codegen/analysis/footprint.hpp"

namespace kgenc::cpu {

class LaneSteps {
public:
    LaneSteps(const ir::Var& axis, ir::Statements body);

    ir::Divergence divergence;

    /// What an index gains, away from where it is clamped or wraps. Null if that is not a constant.
    std::optional<int64_t> slope(const ir::Expr& index);
    /// The same of an access's place in memory, in elements.
    std::optional<int64_t> step(const ir::Expr& access);
    /// Whether the lanes reach neither one element of a buffer nor a run of them.
    bool is_gather(const ir::Expr& access);

private:
    std::map<ir::Var, std::optional<int64_t>> slopes;
};

/// The support's routines shuffle no longer record.
constexpr int64_t most_fields = 16;

/// Whether the extents of such a buffer's points can be moved as whole vectors and shuffled apart.
bool has_records(const ir::Variable& buffer);

bool uses_records(ir::Statements body);

/// Of a record; 1 for any other buffer.
inline int64_t fields_of(const ir::Variable& buffer) { return has_records(buffer) ? buffer.elements() : 1; }

inline bool has_blocked_fields(const ir::Variable& buffer) {
    return buffer.layout == ir::Layout::Aosoa && buffer.elements() > 1;
}

/// In elements, of an access to a row of records, were it to that `column`.
ir::Expr place_in_row(const ir::Expr& access, ir::Expr column);

/// The reads, made at every point, that run along `band` in memory, either way, and across `lane`.
std::vector<ir::Expr> crossed_reads(ir::Statements body, const ir::Var& band, const ir::Var& lane,
                                    const ir::VarSet& changing);

/// Whether a loop's index moves the access only a little way along its row, as in a filter.
bool slides_along_row(const ir::Expr& access, const ir::Var& loop);

/// Whether a stage has such reads across its last axis.
bool is_transpose(const ir::Foreach& stage);

/// Asks for an element, which need not exist, to be brought into the cache: the nearest, if it is wanted soon.
ir::Stmt prefetch(const ir::Expr& place, bool soon = false);

/// Whether running a point twice does no harm.
bool is_repeatable(ir::Statements body, const ir::VarSet& changing);

/// Whether it has an `if` or a `?:`.
bool has_choices(ir::Statements body);

} // namespace kgenc::cpu
