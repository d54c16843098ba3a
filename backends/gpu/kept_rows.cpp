#include "backends/gpu/kept_rows.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// More rows than this would not fit in registers.
constexpr size_t most_rows = 4;

/// Whether the read runs along the last of `axes` through a row or a column of the point's own, by its form alone.
bool is_own_line(const Expr& read, std::span<const Axis> axes, bool along_rows) {
    if (read->op != Op::Load || !is_buffer(read->variable) || read->variable->dimensions.size() < 2) return false;
    const std::vector<Expr> shape = shape_of(*read->variable);
    const auto moving = std::ranges::find(read->operands, axes.back().index, scalar_of);
    const auto row = static_cast<size_t>(moving - read->operands.begin());
    const size_t last = read->variable->dimensions.size() - 1;
    if (along_rows ? row != last : row >= last) return false;
    for (size_t k = 0; k < shape.size(); k++)
        if (!is_plainly_inside(read->operands[k], shape[k], k == row ? axes.last(1) : axes.first(axes.size() - 1)))
            return false;
    return read->access.border == Border::None;
}

struct Use {
    Expr load;
    int count = 0;
};

void count_uses(Statements block, std::span<const Axis> axes, bool along_rows, int weight, std::vector<Use>& uses) {
    for (const Stmt& stmt : block) {
        if (!runs_over(stmt, axes.back())) {
            for (const Block* inner : blocks_of(stmt))
                count_uses(*inner, axes, along_rows, stmt.is<If>() ? weight : 2, uses);
            continue;
        }
        std::set<size_t> seen;
        visit_accesses(only(stmt), [&](const Expr& access, bool written) {
            if (written || !is_buffer(access->variable)) return;
            const Expr read = substitute(access, {{axes_of(stmt)[0].index, load(axes.back().index)}});
            if (!is_own_line(read, axes, along_rows)) return;
            auto use = std::find_if(uses.begin(), uses.end(), [&](const Use& other) { return same(other.load, read); });
            if (use == uses.end()) use = uses.insert(use, {read});
            if (seen.insert(static_cast<size_t>(use - uses.begin())).second) use->count += weight;
        });
    }
}

} // namespace

bool runs_over(const Stmt& stmt, const Axis& axis) {
    const std::span<const Axis> axes = axes_of(stmt);
    return is_range(stmt) && axes.size() == 1 && same(axes[0].begin, axis.begin) && same(axes[0].end, axis.end);
}

Statements steady_part(Statements body, std::span<const Expr> loads) {
    VarSet buffers;
    for (const Expr& read : loads) buffers.insert(read->variable);
    const auto reads = [&](const Stmt& stmt) { return intersect(buffers, read_variables(only(stmt))); };
    const auto changes = [&](const Stmt& stmt) { return intersect(buffers, written_variables(only(stmt))); };
    const auto first_read = std::ranges::find_if(body, reads);
    const auto begin = std::find_if(std::reverse_iterator(first_read), body.rend(), changes).base();
    return {begin, std::find_if(begin, body.end(), changes)};
}

KeptReads kept_reads(const Foreach& stage, bool along_rows) {
    KeptReads kept;
    if (stage.axes.empty()) return kept;
    visit_stmts(stage.body, [&](const Stmt& stmt) {
        if (!kept.loads.empty() || !is_range(stmt) || axes_of(stmt).size() != 1) return;
        std::vector<Axis> axes = stage.axes;
        kept.axis = axes.emplace_back(axes_of(stmt)[0]);
        std::vector<Use> uses;
        count_uses(stage.body, axes, along_rows, 1, uses);
        for (const Use& use : uses) {
            const Statements steady = steady_part(stage.body, {&use.load, 1});
            // All the rows are fetched at once.
            const bool serves = has_ranges(steady) && read_variables(steady).contains(use.load->variable) &&
                                (kept.loads.empty() || steady_part(stage.body, kept.loads).data() == steady.data());
            if (use.count > 1 && serves && kept.loads.size() < most_rows) kept.loads.push_back(use.load);
        }
    });
    return kept;
}

} // namespace kgenc::gpu
