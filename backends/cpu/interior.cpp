#include "backends/cpu/interior.hpp"

#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/divergence.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/lanes.hpp"
#include "codegen/passes/simplify.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// An edge that is wider is never left to scalars.
constexpr int64_t widest_edge = 32;

/// An index that lies from `scale * axis + least + low` to `scale * axis + most + high`, and must be below `size`.
struct Reach {
    Var axis;
    int64_t scale = 0;
    Expr least, most, size;
    int64_t low = 0, high = 0;

    bool is_near(const Var& row) const {
        return axis == row && is_constant(least, 0) && is_constant(most, 0) && std::max(-low, high) <= widest_edge;
    }
};

/// Sums of a few such values, or of small multiples, cannot overflow.
bool is_modest_offset(const Expr& value) { return Ranges().of(value).within({-64 * largest_size, 64 * largest_size}); }

/// The first and last values that the indices of loops can have, where the launch decides those.
using OpenRanges = std::map<Var, std::pair<Expr, Expr>>;

OpenRanges open_ranges(const Block& body, VarSet changing) {
    changing.merge(changed_variables(body));
    OpenRanges found;
    const auto is_known = [&](const Expr& bound) { return is_invariant(bound, changing) && is_modest_offset(bound); };
    visit_stmts(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<For>();
        if (!loop || loop->axis.index->type != Type::I64 || trip_count({&loop->axis, 1})) return;
        // A long sum goes in blocks.
        const auto block = found.find(scalar_of(loop->axis.begin));
        const Expr begin = block == found.end() ? loop->axis.begin : block->second.first;
        const Expr& end = loop->axis.end;
        const Expr limit = end->op == Op::Min && !is_known(end) ? end->operands[1] : end;
        if (is_known(begin) && is_known(limit)) found[loop->axis.index] = {begin, limit - 1};
    });
    return found;
}

/// Notes how far indices reach, as a body is freed of their rules.
class Reaches {
public:
    Reaches(const Block& body, const VarSet& axes, OpenRanges loops = {})
        : open(std::move(loops)), forms(with_open_indices(axes), body) {}

    const OpenRanges open;
    const IndexForms forms;
    std::vector<Reach> all;

    std::optional<Reach> of(const Expr& at, const Expr& size) const {
        constexpr int64_t widest_gap = 16;
        const auto form = forms.of(at);
        if (!form) return {};
        Reach reach{.least = form->base, .most = form->base, .size = size, .low = form->constant};
        reach.high = reach.low;
        for (const auto& [variable, factor] : form->terms) {
            if (const auto range = forms.loop_range(variable)) {
                reach.low += factor * (factor > 0 ? range->first : range->second);
                reach.high += factor * (factor > 0 ? range->second : range->first);
            } else if (const auto loop = open.find(variable); loop != open.end()) {
                if (std::abs(factor) > widest_gap) return {};
                const auto& [first, last] = loop->second;
                reach.least = binary(Op::Add, reach.least, (factor > 0 ? first : last) * factor);
                reach.most = binary(Op::Add, reach.most, (factor > 0 ? last : first) * factor);
            } else if (reach.axis || factor < 0) {
                return {};
            } else {
                reach.axis = variable;
                reach.scale = factor;
            }
        }
        return reach;
    }

    void add(const Reach& reach) {
        const auto home = std::ranges::find_if(all, [&](const Reach& other) {
            return other.axis == reach.axis && other.scale == reach.scale && same(other.least, reach.least) &&
                   same(other.most, reach.most) && same(other.size, reach.size);
        });
        Reach& joined = home == all.end() ? all.emplace_back(reach) : *home;
        joined.low = std::min(joined.low, reach.low);
        joined.high = std::max(joined.high, reach.high);
    }

    /// Takes the border rule off the indices that `wanted` picks.
    Expr freed(const Expr& access, Callback<bool(const Reach&)> wanted) {
        if (access->op != Op::Load || access->access.border == Border::None) return access;
        ExprNode node = *access;
        for (size_t k = 0; k < node.variable->dimensions.size(); k++) {
            if ((node.access.unproved >> k & 1) == 0) continue;
            const auto reach = of(node.operands[k], node.variable->dimensions[k]);
            if (!reach || !wanted(*reach)) continue;
            // An index that is shifted by a size, and wraps, may be outside as often as not.
            if (node.access.border == Border::Wrap && same(reach->least, reach->most) &&
                !constant_value(reach->least) && !scalar_of(reach->least))
                continue;
            node.access.unproved &= ~(1U << k);
            add(*reach);
        }
        return make(std::move(node));
    }

    /// A comparison of the position along `axis` with one of its ends has one outcome away from that end.
    Expr decided(const Expr& test, const Axis& axis) {
        if (!is_comparison(test->op) || !is_signed(test->operands[0]->type)) return test;
        const auto end = forms.of(axis.end);
        for (const size_t side : {0, 1}) {
            const auto bound = forms.of(test->operands[1 - side]);
            auto reach = of(test->operands[side], index(2 * largest_size));
            if (!bound || !bound->terms.empty() || !reach || !reach->is_near(axis.index) || reach->scale != 1) continue;
            const bool is_first = is_constant(bound->base, 0) && std::abs(bound->constant) <= widest_edge;
            const bool is_last = end && same(bound->base, end->base) && is_modest_offset(end->base) &&
                                 std::abs(bound->constant - end->constant) <= widest_edge;
            if (!is_first && !is_last) continue;
            const auto outcome = [&](int64_t beyond) {
                return binary(test->op, index(side == 0 ? beyond : -beyond), index(0));
            };
            const int64_t inside = is_first ? 1 : -1, margin = same(outcome(0), outcome(inside)) ? 0 : 1;
            if (is_first) {
                reach->high = reach->low -= bound->constant + margin;
            } else {
                reach->high += margin - 1;
                reach->low = std::max<int64_t>(reach->high, 0);
                reach->size = maximum(bound->base + bound->constant, 0);
            }
            add(*reach);
            return outcome(inside);
        }
        return test;
    }

private:
    VarSet with_open_indices(VarSet axes) const {
        for (const auto& [variable, range] : open) axes.insert(variable);
        return axes;
    }
};

/// To the points at which the index is no more than `beyond` outside.
void narrow_to(Interior& interior, const Reach& reach, const Expr& beyond = index(0)) {
    const auto at_least_reaching = [&](const Expr& place, int64_t offset) {
        const Expr raised = place + (reach.scale - 1 - offset);
        return reach.scale == 1 ? raised : exact(Op::FloorDivide, raised, reach.scale);
    };
    const Expr begin = at_least_reaching(0 - reach.least - beyond, reach.low);
    const Expr end = at_least_reaching(reach.size - reach.most + beyond, reach.high);
    interior.begin = interior.begin ? maximum(interior.begin, begin) : begin;
    interior.end = interior.end ? minimum(interior.end, end) : end;
}

/// Whether a vector of such reads comes from one row, at one or two elements a lane.
bool suits_edge_read(const Expr& access, const Reach& reach, Divergence& along) {
    const Variable& buffer = *access->variable;
    const size_t rank = buffer.dimensions.size();
    const bool has_plain_rows =
        buffer.layout == Layout::Soa || (buffer.layout == Layout::Aos && buffer.elements() == 1);
    for (size_t k = 0; k < access->operands.size(); k++)
        if (k + 1 != rank && along.varies(access->operands[k])) return false;
    return has_plain_rows && buffer.type != Type::Bool && reach.scale <= 2 && access->access.border != Border::Wrap &&
           !can_fault(access);
}

/// Of an access whose last index `inner` no longer has the border rule for.
Expr as_edge_read(const Expr& inner, const Var& row, const Affine& column) {
    const Variable& buffer = *inner->variable;
    const Border border = inner->access.border;
    ExprNode start = *inner;
    start.operands[buffer.dimensions.size() - 1] = index(0);
    Expr offset = index(column.constant), has_row = boolean(true), fill = number(buffer.type, 0);
    for (const auto& [variable, factor] : column.terms)
        if (variable != row) offset = offset + cast(Type::I64, load(variable)) * factor;
    if (border == Border::Value) {
        for (size_t k = 0; k < buffer.dimensions.size(); k++)
            if ((start.access.unproved >> k & 1) != 0)
                has_row = both(has_row, binary(Op::Inside, start.operands[k], buffer.dimensions[k]));
        fill = start.operands.back();
        start.operands.resize(buffer.rank());
        start.access = {};
    }
    const Expr read = read_at_edge(make(std::move(start)), load(row), column.terms.at(row), offset, border, fill);
    return select(has_row, read, fill);
}

} // namespace

Axis Interior::part_of(const Axis& range, Block& out) const {
    if (!begin) return range;
    const std::string& name = range.index->name;
    const Expr first = declare(out, name + "_inner_begin", minimum(maximum(range.begin, begin), range.end));
    return {range.index, first, declare(out, name + "_inner_end", maximum(minimum(range.end, end), first))};
}

Interior find_interior(const Block& body, const Var& row) {
    Interior interior{.body = body};
    if (!contains_root(body, [](const Expr& root) { return root->contents.border; })) return interior;
    Reaches reaches(body, {row});
    const auto is_near = [&](const Reach& reach) { return reach.is_near(row); };
    rewrite_exprs(interior.body, Op::Load, [&](const Expr& access) { return reaches.freed(access, is_near); });
    for (const Reach& reach : reaches.all) narrow_to(interior, reach);
    return interior;
}

std::optional<Interior> find_edges(const Block& body, const Var& row, const VarSet& changing) {
    Interior edges{.body = body};
    Reaches reaches(body, {row});
    Divergence along(body, {row});
    bool suits = true;
    rewrite_exprs(edges.body, Op::Load, [&](const Expr& access) {
        Reach found;
        const Expr inner = reaches.freed(access, [&](const Reach& reach) {
            if (reach.is_near(row)) found = reach;
            return reach.is_near(row);
        });
        if (!found.axis) return access;
        const auto column = reaches.forms.of(access->operands[access->variable->dimensions.size() - 1]);
        suits = suits && column && column->terms.contains(row) && !changing.contains(access->variable) &&
                suits_edge_read(access, found, along);
        return suits ? as_edge_read(inner, row, *column) : access;
    });
    if (!suits) return {};
    for (const Reach& reach : reaches.all) narrow_to(edges, reach, edge_reach(reach.size));
    return edges;
}

Inmost find_inmost(const Block& body, const Axis& row, const Band& band) {
    const VarSet axes = band.whole.index ? VarSet{row.index, band.whole.index} : VarSet{row.index};
    Inmost inmost{{.body = body}, boolean(true)};
    constexpr OpSet tests = OpSet::between(Op::Equal, Op::GreaterEqual);
    if (!contains_root(body, [&](const Expr& root) { return root->contents.border || root->ops.has_any(tests); }))
        return inmost;
    Reaches reaches(body, axes, open_ranges(body, axes));
    // A row that is only shifted may be mostly outside, so its vectors test for themselves.
    const auto is_wanted = [&](const Reach& reach) {
        const bool is_window = reach.low < reach.high || !same(reach.least, reach.most);
        return reach.axis != row.index || (is_window && is_modest_offset(reach.least) && is_modest_offset(reach.most));
    };
    bool has_decided = false;
    rewrite_exprs(inmost.body, [&](const Expr& expr) {
        if (!is_comparison(expr->op)) return reaches.freed(expr, is_wanted);
        Expr test = reaches.decided(expr, row);
        if (band.whole.index) test = reaches.decided(test, band.whole);
        has_decided = has_decided || test->op == Op::Constant;
        return test;
    });
    if (has_decided) simplify(inmost.body);
    for (const Reach& reach : reaches.all) {
        if (reach.axis == row.index) {
            narrow_to(inmost, reach);
            continue;
        }
        // The base may be anything, so the sums wrap; two ends that are inside cannot have.
        const auto is_inside = [&](const Expr& base, const Expr& at, int64_t offset) {
            const Expr moved = reach.axis ? binary(Op::Add, base, at * reach.scale) : base;
            return binary(Op::Inside, binary(Op::Add, moved, index(offset)), reach.size);
        };
        const Expr last = reach.axis ? band.first + band.count - 1 : band.first;
        inmost.has_rows = both(inmost.has_rows, both(is_inside(reach.least, band.first, reach.low),
                                                     is_inside(reach.most, last, reach.high)));
    }
    return inmost;
}

} // namespace kgenc::cpu
