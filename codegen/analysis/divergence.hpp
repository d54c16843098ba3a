#pragma once
// What differs between the lanes of a vector, when every lane runs the same serial code.
#include "codegen/ir/id_map.hpp"
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

/// The value that one lane has, in every lane. All name the same one.
Expr one_lane(const Expr& value, const Expr& lane);
/// Whether the condition holds in some lane, in every lane.
Expr any_lane(const Expr& condition);
/// Whether it is one of those two.
bool joins_lanes(const Expr& expr);

class Divergence {
public:
    /// The variables of `seeds` differ from the start.
    Divergence(Statements block, const VarSet& seeds);

    bool varies(const Var& variable) const { return varying.contains(variable); }
    bool varies(const Expr& expr);
    /// Whether lanes may leave a For or While, or skip the rest of a turn, at different times.
    bool diverges(const Stmt& loop);
    /// Whether some lanes may write it while others do not.
    bool is_masked(const Var& variable) const { return masked.contains(variable); }
    /// For a variable that is new to the block.
    void add(const Var& variable) { varying.insert(variable); }

private:
    IdSet varying, masked;
    IdMap<int> depths; ///< the branches and loops that diverge around each declaration

    /// Not used until the walks are over, since what varies grows during them.
    std::optional<IdMap<std::pair<Expr, bool>>> cache;

    bool has_varying_jump(Statements block);
    void mark(const Var& variable);
    void walk(Statements block, int depth);
};

} // namespace kgenc::ir
