#include "codegen/passes/split_reduction.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// The branches that lead to the first range, and the range itself; null if a loop is in the way.
Stmt* find_range(Block& block, Callback<void(Block& block, size_t at)> on_path) {
    const auto found =
        std::find_if(block.begin(), block.end(), [](const Stmt& stmt) { return has_ranges(only(stmt)); });
    if (found == block.end()) return nullptr;
    const auto at = static_cast<size_t>(found - block.begin());
    on_path(block, at);
    auto* branch = block[at].as<If>();
    if (!branch) return is_range(block[at]) ? &block[at] : nullptr;
    const bool in_then = has_ranges(branch->then);
    return find_range(in_then ? branch->then : branch->otherwise, on_path);
}

/// Drops all that does not come before the range.
Stmt* cut_after_range(Block& body, Block*& home) {
    return find_range(body, [&](Block& block, size_t at) {
        block.erase(block.begin() + static_cast<ptrdiff_t>(at) + 1, block.end());
        if (auto* branch = block[at].as<If>()) (has_ranges(branch->then) ? branch->otherwise : branch->then).clear();
        home = &block;
    });
}

size_t count_statements(Statements block, Callback<bool(const Stmt&)> test) {
    size_t count = 0;
    visit_stmts(block, [&](const Stmt& stmt) { count += test(stmt) ? 1 : 0; });
    return count;
}

} // namespace

bool can_split_range(const Foreach& stage, Callback<VarSet(VarSet)> aliases) {
    Block before = stage.body;
    Block* home = nullptr;
    Stmt* const range = cut_after_range(before, home);
    if (!range) return false;
    const auto counted = [&](const Stmt& stmt) { return range->is<Foreach>() || is_range(stmt); };
    if (count_statements(before, counted) != count_statements(stage.body, counted)) return false;
    const VarSet written = aliases(buffers_among(written_variables(only(*range))));
    for (Block* inner : blocks_of(*range)) inner->clear();
    return buffers_among(written_variables(before)).empty() && !intersect(read_variables(before), written);
}

SplitRange split_range(const Foreach& stage, const Axis& part) {
    SplitRange split{.parts = stage};
    split.parts.axes.insert(split.parts.axes.begin(), part);
    Block* home = nullptr;
    if (cut_after_range(split.parts.body, home)->is<Foreach>()) return split;

    Foreach finish = stage;
    Reduction& merging = *find_range(finish.body, [](Block&, size_t) {})->as<Reduction>();
    merging.axes = {{local("part", Type::I64), part.begin, part.end}};
    merging.body.clear();
    for (const Accumulator& accumulator : merging.accumulators) {
        const Var &total = accumulator.total, &term = accumulator.term;
        Variable buffer{.name = total->name + "_parts",
                        .type = total->type,
                        .storage = Storage::Buffer,
                        .extents = total->extents,
                        .direction = Direction::InOut,
                        .layout = Layout::Soa};
        std::vector<Expr> point;
        for (const Axis& axis : stage.axes) {
            buffer.dimensions.push_back(maximum(axis.end - axis.begin, 0));
            point.push_back(axis.index - axis.begin);
        }
        buffer.dimensions.push_back(part.end);
        const Var partials(std::move(buffer));
        const auto element = [&](const Var& which, const std::vector<Expr>& at) {
            std::vector<Expr> indices = point;
            indices.push_back(load(which));
            indices.insert(indices.end(), at.begin(), at.end());
            return load(partials, std::move(indices));
        };
        split.partials.emplace_back(Declare{.variable = partials, .zeroed = false});
        append(*home, for_each_element(total, [&](const std::vector<Expr>& at) {
            return Block{Store{element(part.index, at), load(total, at)}};
        }));
        append(merging.body,
               declare_from(term, [&](const std::vector<Expr>& at) { return element(merging.axes[0].index, at); }));
    }
    split.finish = {std::move(finish)};
    return split;
}

} // namespace kgenc::ir
