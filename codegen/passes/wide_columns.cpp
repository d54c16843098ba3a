#include "codegen/passes/wide_columns.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/join_axes.hpp"
#include "codegen/passes/reduce.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

class ColumnWidener {
public:
    ColumnWidener(const Foreach& stage, const Reduction& whole)
        : stage(stage), whole(whole), columns(stage.axes.back()), axes(whole.axes) {
        axes.push_back(columns);
    }

    std::optional<WideColumns> run(int64_t row_bytes) {
        constexpr int64_t least_rows = 32 * joined_rows;
        const Var row = local("row", Type::I64), column = local("column", Type::I64);
        const Var rows = size("rows"), height = size("height"), width = size("width");
        Reduction wide = read_at({load(row), load(column)}, load(height), load(width));
        if (result.buffers.empty() || intersect(free_variables(wide.body), indices_of(axes))) return {};
        // A row of even a few wider elements is quick as it is.
        const int64_t bytes = bytes_of(result.buffers.begin()->first->type);
        const int64_t most = result.most_columns = row_bytes / bytes;
        if (bytes > 2 || constant_value(columns.end) > most) return {};

        Expr count = index(1);
        for (const Axis& axis : whole.axes) count = size_product(count, axis.end);
        result.sizes = {Declare{rows, count}, Declare{height, rows / joined_rows},
                        Declare{width, minimum(columns.end, most) * joined_rows}};
        for (const auto& [alias, buffer] : result.buffers) {
            const bool has_fields = buffer->elements() > 1;
            const Var stride = result.row_strides[alias] = has_fields ? size(buffer->name + "_width") : width;
            if (has_fields) result.sizes.emplace_back(Declare{stride, width * buffer->elements()});
        }
        result.is_valid = both(result.is_valid, both(at_most(columns.end, most), at_least(rows, least_rows)));
        wide.axes = {{row, index(0), load(height)}};
        result.stage = {stage.axes, {wide}};
        result.stage.axes.back() = {column, index(0), load(width)};
        for (const Accumulator& sum : whole.accumulators) {
            declare_partials(sum.total, load(width));
            result.stage.body.emplace_back(Store{partial(sum.total, load(column)), load(sum.total)});
        }
        result.totals = *clone({totals(load(rows))})[0].as<Foreach>();
        return std::move(result);
    }

private:
    const Foreach& stage;
    const Reduction& whole;
    const Axis& columns;
    std::vector<Axis> axes; ///< the reduction's, and then the columns
    WideColumns result{.is_valid = boolean(true)};
    Renaming partials; ///< by total

    static Var size(std::string name) {
        return Var({.name = std::move(name), .type = Type::I64, .storage = Storage::Size});
    }

    /// The reduction with each read whose last indices are the `axes` made at one place of a `height` by `width` table.
    Reduction read_at(const std::pair<Expr, Expr>& place, const Expr& height, const Expr& width) {
        Reduction reduction = whole;
        Renaming aliases;
        const bool is_first = result.buffers.empty();
        rewrite_exprs(reduction.body, [&](const Expr& access) {
            const Var& buffer = access->variable;
            if (!is_buffer(buffer) || access->op != Op::Load || buffer->layout != Layout::Aos ||
                access->access.unproved != 0 || buffer->dimensions.size() < axes.size())
                return access;
            const size_t last = buffer->dimensions.size() - 1, first = last + 1 - axes.size();
            Variable table = *buffer;
            ExprNode node = *access;
            for (size_t k = first; k <= last; k++) {
                const Axis& axis = axes[k - first];
                if (scalar_of(node.operands[k]) != axis.index || !runs_to(axis, table.dimensions[k])) return access;
                table.dimensions[k] = k == last ? width : k + 1 == last ? height : index(1);
                node.operands[k] = k == last ? place.second : k + 1 == last ? place.first : index(0);
            }
            const auto [alias, is_new] = aliases.try_emplace(buffer, std::move(table));
            if (is_new && is_first) result.is_valid = both(result.is_valid, lies_densely(buffer, first, last));
            result.buffers[node.variable = alias->second] = buffer;
            return make(std::move(node));
        });
        return reduction;
    }

    std::span<const Axis> outer_axes() const { return std::span(stage.axes).first(stage.axes.size() - 1); }

    void declare_partials(const Var& total, const Expr& width) {
        Variable buffer{.name = total->name + "_columns",
                        .type = total->type,
                        .storage = Storage::Buffer,
                        .direction = Direction::InOut};
        for (const Axis& axis : outer_axes()) buffer.dimensions.push_back(maximum(axis.end, 0));
        buffer.dimensions.push_back(width);
        result.partials.emplace_back(Declare{.variable = partials[total] = Var(std::move(buffer)), .zeroed = false});
    }

    Expr partial(const Var& total, const Expr& column) const {
        std::vector<Expr> at;
        for (const Axis& axis : outer_axes()) at.push_back(load(axis.index));
        at.push_back(column);
        return load(partials.at(total), std::move(at));
    }

    /// A term is one of a column's wide totals, with one of the last rows if there are so many left.
    Foreach totals(const Expr& rows) {
        const Var joined = local("joined", Type::I64), row = local("row", Type::I64);
        Reduction last_rows = read_at({load(row), load(columns.index)}, rows, columns.end);
        const Expr left = rows - rows % joined_rows + joined;
        last_rows.axes = {{joined, index(0), minimum(rows, joined_rows)}, {row, left, minimum(left + 1, rows)}};
        Reduction all = nest_reduction(last_rows, 1);
        const Reduction inner = *all.body[0].as<Reduction>();
        append(all.body, merge_totals(inner, [&](const Expr& total) {
                   const auto own = std::ranges::find(inner.accumulators, total->variable, &Accumulator::total);
                   return partial(whole.accumulators[own - inner.accumulators.begin()].total,
                                  joined * columns.end + columns.index);
               }));
        serialise(all.body);
        Foreach out = stage;
        out.body[0] = std::move(all);
        return out;
    }
};

} // namespace

std::optional<WideColumns> widen_columns(const Foreach& stage, int64_t row_bytes) {
    constexpr int64_t costliest_term = 32;
    const Reduction* whole = stage.axes.empty() || stage.body.empty() ? nullptr : stage.body[0].as<Reduction>();
    const auto is_plain = [](const Accumulator& sum) {
        return sum.kind != Combine::None && sum.total->extents.empty();
    };
    const auto starts_at_0 = [](const Axis& axis) { return is_constant(axis.begin, 0); };
    if (!whole || !std::ranges::all_of(whole->accumulators, is_plain) || cost_of(whole->body) > costliest_term ||
        trip_count(whole->axes) || has_ranges(Statements(stage.body).subspan(1)) ||
        !is_known(stage.axes, indices_of(stage.axes)) || !std::ranges::all_of(stage.axes, starts_at_0))
        return {};
    return ColumnWidener(stage, *whole).run(row_bytes);
}

} // namespace kgenc::ir
