#include "codegen/passes/find_ranges.hpp"

#include "codegen/analysis/jumps.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/gathering_loops.hpp"
#include "codegen/passes/remove_returns.hpp"
#include "codegen/passes/serial_loops.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// Whether all accesses to the buffers have the index as the same subscript, which keeps the turns apart.
bool keeps_to_own(const Foreach& points, const VarSet& buffers) {
    std::set<std::pair<size_t, ptrdiff_t>> places;
    bool is_plain = true;
    visit_accesses(points.body, [&](const Expr& access, bool) {
        if (!buffers.contains(access->variable)) return;
        const auto found = std::ranges::find(access->operands, points.axes[0].index, scalar_of);
        is_plain = is_plain && found != access->operands.end() && access->access.border == Border::None;
        places.emplace(access->operands.size(), found - access->operands.begin());
    });
    return is_plain && places.size() == 1;
}

Block as_points(const Stmt& loop, const Kernel& kernel) {
    Foreach points{.body = loop.as<For>()->body};
    VarSet written = written_variables(points.body);
    for (const Var& own : declared_variables(points.body)) written.erase(own);
    if (!is_long(axes_of(loop)) || written.empty() || buffers_among(written) != written || has_ranges(points.body) ||
        contains<Require>(points.body))
        return {};
    points.axes = {widened(axes_of(loop)[0], points.body)};
    const auto is_apart = [&](const Var& buffer) { return keeps_to_own(points, with_aliases({buffer}, kernel)); };
    const bool has_steady_range = !touches_buffers(points.axes[0].begin) && !touches_buffers(points.axes[0].end);
    return has_steady_range && std::ranges::all_of(written, is_apart) ? Block{Stmt(std::move(points), loop.location)}
                                                                      : Block{};
}

/// Whether the loop reads elements that are the point's alone. Points that all read the same ones go through a serial
/// loop together, and share the loads.
bool reads_its_own(const Stmt& loop, const VarSet& point) {
    return contains_expr(only(loop), [&](const Expr& access) {
        return is_buffer(access->variable) && mentions(access, {axes_of(loop)[0].index}) &&
               std::ranges::includes(variables_of(access), point, std::less<>());
    });
}

class RangeFinder {
public:
    RangeFinder(const Kernel& kernel, Gathering most) : kernel(kernel), most(most) {}

    void find_in_stages(Block& host) {
        Block out;
        for (Stmt& stmt : host) {
            if (auto* stage = stmt.as<Foreach>()) {
                find_in_point(stage->body, indices_of(stage->axes));
            } else if (stmt.is<For>() && !has_ranges(only(stmt)) && !contains<Require>(only(stmt))) {
                Block alone{std::move(stmt)};
                find_in_point(alone, {});
                append(out, std::move(alone));
                continue;
            } else if (!stmt.is<Reduction>()) {
                for (Block* inner : blocks_of(stmt)) find_in_stages(*inner);
            }
            out.push_back(std::move(stmt));
        }
        host = std::move(out);
    }

private:
    const Kernel& kernel;
    Gathering most;

    void find_in_point(Block& body, const VarSet& point) {
        if (!contains<For>(body)) return;
        // A point that keeps one long loop is a thread's, which then does better to take them all.
        Block shared_out = body;
        find_in(shared_out, point, most);
        if (has_long_loop(shared_out))
            find_in(body, point, Gathering::Windows);
        else
            body = std::move(shared_out);
    }

    /// Outermost first, so that a whole nest is seen at once.
    void find_in(Block& block, const VarSet& point, Gathering wanted) {
        Block out;
        for (Stmt& stmt : block) {
            Block ranges;
            if (is_plain_loop(stmt))
                ranges =
                    as_reductions(stmt, reads_its_own(stmt, point) ? wanted : std::min(wanted, Gathering::LongFolds));
            if (!ranges.empty()) {
                append(out, std::move(ranges));
                continue;
            }
            if (is_plain_loop(stmt) && wanted != Gathering::Windows) ranges = as_points(stmt, kernel);
            out.push_back(std::move(ranges.empty() ? stmt : ranges[0]));
            for (Block* inner : blocks_of(out.back())) find_in(*inner, point, wanted);
        }
        block = std::move(out);
    }
};

} // namespace

void remove_continues(Kernel& kernel) {
    if (!contains<Continue>(kernel.body)) return;
    edit_stmts(kernel.body, [](Stmt& stmt) {
        if (auto* loop = stmt.as<For>(); loop && jumps_out(loop->body) && !breaks_out(loop->body))
            loop->body = remove_jumps(std::move(loop->body), {});
    });
}

void find_ranges(Kernel& kernel) { RangeFinder(kernel, Gathering::LongFolds).find_in_stages(kernel.body); }

void find_choices(Kernel& kernel) {
    if (has_long_loop(kernel.body)) RangeFinder(kernel, Gathering::LongChoices).find_in_stages(kernel.body);
}

} // namespace kgenc::ir
