#include "backends/cpu/wide_columns.hpp"

#include "backends/cpu/split.hpp"
#include "backends/cpu/work.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/widen_reduce.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

constexpr int64_t joined_rows = 64;

/// Makes each read whose last indices are the `axes` one of `element`, as if those dimensions were one.
void read_flat(Block& body, std::span<const Axis> axes, const Var& element, const Expr& length, DenseForm& form) {
    Renaming aliases;
    rewrite_exprs(body, [&](const Expr& access) {
        const Var& buffer = access->variable;
        if (!is_buffer(buffer) || access->op != Op::Load || buffer->layout != Layout::Aos ||
            access->access.unproved != 0 || buffer->dimensions.size() < axes.size())
            return access;
        const size_t last = buffer->dimensions.size() - 1, first = last + 1 - axes.size();
        Variable flat = *buffer;
        ExprNode node = *access;
        Expr is_dense = boolean(true);
        for (size_t k = first; k <= last; k++) {
            const Axis& axis = axes[k - first];
            if (scalar_of(node.operands[k]) != axis.index || !runs_to(axis, flat.dimensions[k])) return access;
            if (k > first)
                is_dense =
                    both(is_dense, equal(offset_along(buffer, k - 1, index(1)), offset_along(buffer, k, axis.end)));
            flat.dimensions[k] = k == last ? length : index(1);
            node.operands[k] = k == last ? load(element) : index(0);
        }
        const auto [alias, is_new] = aliases.try_emplace(buffer, std::move(flat));
        if (is_new) form.condition = both(form.condition, is_dense);
        form.buffers[node.variable = alias->second] = buffer;
        return make(std::move(node));
    });
}

} // namespace

std::optional<DenseForm> with_wide_columns(const Foreach& stage) {
    constexpr int64_t widest_row_bytes = 8, least_rows = 4096, costliest_term = 32;
    const Reduction* whole = stage.axes.empty() || stage.body.empty() ? nullptr : stage.body[0].as<Reduction>();
    const auto is_plain = [](const Accumulator& sum) {
        return sum.kind != Combine::None && sum.total->extents.empty();
    };
    if (!whole || !std::ranges::all_of(whole->accumulators, is_plain) || cost_of(whole->body) > costliest_term ||
        trip_count(whole->axes) || has_ranges(Statements(stage.body).subspan(1)) ||
        !is_known(stage.axes, indices_of(stage.axes)))
        return {};
    const Axis& columns = stage.axes.back();
    std::vector<Axis> axes = whole->axes;
    axes.push_back(columns);
    const Var element = local("element", Type::I64), row = local("row", Type::I64);
    DenseForm form{.stage = stage, .condition = boolean(true), .suffix = "_wide"};
    Reduction flat = *whole;
    read_flat(flat.body, axes, element, points_of(axes), form);
    if (form.buffers.empty() || intersect(free_variables(flat.body), indices_of(axes))) return {};
    // A row of even a few wider elements takes as long to come from memory as a vector takes to add.
    const int64_t bytes = bytes_of(form.buffers.begin()->first->type), most = widest_row_bytes / bytes;
    if (bytes > 2 || constant_value(columns.end) > most) return {};
    const Expr rows = declare_size(form.sizes, "rows", points_of(whole->axes));
    form.condition = both(form.condition, both(at_most(columns.end, most), at_least(rows, least_rows)));
    const Expr width = declare_size(form.sizes, "width", minimum(columns.end, most) * joined_rows);
    const Axis across{local("column", Type::I64), index(0), width};

    std::vector<Expr> dimensions, point;
    for (const Axis& axis : std::span(stage.axes).first(stage.axes.size() - 1)) {
        dimensions.push_back(length_of(axis));
        point.push_back(axis.index - axis.begin);
    }
    dimensions.push_back(width);
    std::map<Var, Var> partials;
    const auto partial = [&](const Var& total, const Expr& at) {
        return load(partials.at(total), followed_by(point, {&at, 1}));
    };
    const auto over = [&](const Expr& begin, const Expr& end, const Expr& at) {
        Reduction part = flat;
        part.axes = {{row, begin, end}};
        substitute(part.body, {{element, at}});
        return part;
    };
    form.stage.axes.back() = across;
    form.stage.body = {over(index(0), rows / joined_rows, row * width + across.index)};
    for (const Accumulator& sum : flat.accumulators) {
        partials[sum.total] = declare_buffer(
            form.sizes, {.name = sum.total->name + "_columns", .type = sum.total->type, .dimensions = dimensions});
        form.stage.body.emplace_back(Store{partial(sum.total, load(across.index)), load(sum.total)});
    }

    Foreach rest = stage;
    const Var joined = local("joined", Type::I64);
    rest.body[0] = over(rows - rows % joined_rows, rows, row * columns.end + columns.index);
    rest.body.insert(rest.body.begin() + 1,
                     For{{joined, index(0), index(joined_rows)}, merge_totals(flat, [&](const Expr& total) {
                             return partial(total->variable, joined * columns.end + columns.index);
                         })});
    form.rest = with_own_variables(std::move(rest));
    form.description =
        fmt::format("{} rows of dense buffers are one, when there are at most {} columns", joined_rows, most);
    return form;
}

} // namespace kgenc::cpu
