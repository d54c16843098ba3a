#include "backends/cpu/flat_channels.hpp"

#include "backends/cpu/channels.hpp"
#include "backends/cpu/interior.hpp"
#include "backends/cpu/lane_steps.hpp"
#include "backends/cpu/split.hpp"
#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/abreast.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/join_axes.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/unroll.hpp"
#include "codegen/passes/widen_reduce.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// The axis of the pixels that the body stores to, if every access has a channel only as its last index.
Var pixel_axis(const Foreach& stage) {
    const Axis& channels = stage.axes.back();
    const IndexForms forms({channels.index}, stage.body);
    Var pixel;
    bool strays = false;
    visit_accesses(stage.body, [&](const Expr& access, bool written) {
        if (!is_buffer(access->variable)) return;
        const size_t rank = access->variable->dimensions.size();
        for (size_t k = 0; k < access->operands.size(); k++)
            strays |= !forms.axes_in(access->operands[k]).empty() &&
                      (k + 1 != rank || scalar_of(access->operands[k]) != channels.index ||
                       !same(access->variable->dimensions[k], channels.end));
        if (written && rank >= 2 && access->op == Op::Load) pixel = scalar_of(access->operands[rank - 2]);
    });
    return strays ? Var() : pixel;
}

/// Sees the accesses that move with the points as ones to buffers whose last two dimensions are one.
class Flattener {
public:
    Flattener(const Foreach& stage, const Var& pixel, Var element)
        : pixel(pixel), channel(stage.axes.back().index), element(std::move(element)),
          forms({pixel, channel}, stage.body) {}

    Expr flattened(const Expr& access, DenseForm& form) {
        const Var& buffer = access->variable;
        const size_t rank = is_buffer(buffer) && access->op == Op::Load ? buffer->dimensions.size() : 0;
        if (rank < 2 || buffer->layout != Layout::Aos || (access->access.unproved >> (rank - 2) & 3) != 0 ||
            scalar_of(access->operands[rank - 1]) != channel)
            return access;
        const auto at = forms.of(access->operands[rank - 2]);
        if (!at || at->terms != std::map<Var, int64_t>{{pixel, 1}}) return access;
        ExprNode node = *access;
        node.variable = alias_of(buffer, form);
        node.operands[rank - 2] = index(0);
        const Expr shift =
            binary(Op::Multiply, binary(Op::Add, at->base, index(at->constant)), buffer->dimensions.back());
        node.operands[rank - 1] = binary(Op::Add, load(element), shift);
        return make(std::move(node));
    }

private:
    Var pixel, channel, element;
    IndexForms forms;
    Renaming aliases;

    Var alias_of(const Var& buffer, DenseForm& form) {
        if (aliases.contains(buffer)) return aliases.at(buffer);
        const size_t last = buffer->dimensions.size() - 1;
        const Var length({.name = buffer->name + "_length", .type = Type::I64, .storage = Storage::Size});
        form.sizes.emplace_back(Declare{length, size_product(buffer->dimensions[last - 1], buffer->dimensions[last])});
        form.condition = both(form.condition, lies_densely(buffer, last - 1, last));
        const Var alias = with_joined_dimensions(*buffer, last - 1, last, load(length));
        form.buffers[alias] = buffer;
        return aliases[buffer] = alias;
    }
};

/// Writes out the loops that move from pixel to pixel, since those lie a distance apart that the launch decides.
void unroll_along(Block& body, const Var& pixel) {
    constexpr int64_t widest_window = 7;
    unroll_loops(body, [&](const For& loop) {
        return trip_count({&loop.axis, 1}) <= widest_window && !slides_of({pixel}, loop.axis.index, loop.body).empty();
    });
}

/// The stage's points that lie outside `inner`.
Foreach edges_of(Foreach stage, const Axis& inner) {
    Axis& pixels = *std::ranges::find(stage.axes, inner.index, &Axis::index);
    const Var edge = local("edge", Type::I64);
    stage.body.insert(stage.body.begin(), Declare{inner.index, select(less(edge, inner.begin), load(edge),
                                                                      edge + (inner.end - inner.begin))});
    pixels = {edge, index(0), pixels.end - (inner.end - inner.begin)};
    return with_own_variables(std::move(stage));
}

/// Leaves the pixels that need a border rule to the form's rest, and gives the others.
Axis without_edges(DenseForm& form, const Axis& pixels) {
    const Interior interior = find_interior(form.stage.body, pixels.index);
    const Axis inner = interior.part_of({pixels.index, index(0), maximum(pixels.end, 0)}, form.sizes);
    if (interior.begin) form.rest = edges_of(form.stage, inner);
    form.stage.body = interior.body;
    return inner;
}

Axis elements_of(const Var& element, const Axis& pixels, const Expr& channels, DenseForm& form) {
    const auto bound = [&](std::string name, const Expr& pixel) {
        if (is_constant(pixel, 0)) return pixel;
        const Var size({.name = std::move(name), .type = Type::I64, .storage = Storage::Size});
        form.sizes.emplace_back(Declare{size, size_product(pixel, channels)});
        return load(size);
    };
    return {element, bound("first_element", pixels.begin), bound("elements", pixels.end)};
}

} // namespace

std::optional<DenseForm> with_flat_records(const Foreach& stage) {
    const auto is_large_window = [](const Stmt& stmt) {
        return stmt.is<Reduction>() && nested_turns(stmt) > small_window;
    };
    if (stage.axes.size() < 2 || !uses_records(stage.body) || !contains_stmt(stage.body, is_large_window) ||
        contains_open_loop(stage.body) || !is_known(stage.axes, indices_of(stage.axes)) ||
        !is_constant(stage.axes.back().begin, 0))
        return {};
    const Var& pixel = stage.axes.back().index;
    DenseForm form{.stage = stage,
                   .condition = boolean(true),
                   .suffix = "_flat",
                   .description = "the fields of a row of records are one long row"};
    const Axis inner = without_edges(form, stage.axes.back());
    std::optional<OneChannel> one = plain_channel_along(form.stage.body, pixel);
    if (!one) return {};
    const Var element = local("element", Type::I64);
    const Expr& fields = one->channels.end;
    Renaming aliases;
    rewrite_exprs(one->block, [&](const Expr& access) {
        if (!is_element(access, pixel)) return access;
        if (!aliases.contains(access->variable)) {
            Variable flat = *access->variable;
            flat.extents.clear();
            flat.dimensions.back() = flat.dimensions.back() * fields;
            form.buffers[aliases[access->variable] = Var(std::move(flat))] = access->variable;
        }
        ExprNode node = *access;
        node.variable = aliases.at(access->variable);
        // A border's value follows the indices.
        const size_t rank = node.variable->rank();
        node.operands[rank] = access->operands.back();
        node.operands.resize(access->operands.size() - 1);
        Expr& at = node.operands[rank - 1];
        at = binary(Op::Add, load(element), binary(Op::Multiply, substitute(at, {{pixel, index(0)}}), fields));
        return make(std::move(node));
    });
    form.stage.body = std::move(one->block);
    form.stage.axes.back() = elements_of(element, inner, fields, form);
    return form;
}

std::optional<DenseForm> with_flat_channels(const Foreach& stage) {
    constexpr int64_t costliest_point = 400, most_channels = 32, most_shuffled_bytes = 48;
    // Pixels that lie apart are gathered, which is slower than a masked vector for each of any but the smallest.
    constexpr int64_t most_gathered_bytes = 5;
    if (stage.axes.size() < 3 || contains_open_loop(stage.body) || cost_of(stage.body) > costliest_point ||
        !reduce_buffers(stage.body).empty() || !is_known(stage.axes, indices_of(stage.axes)))
        return {};
    const Axis& channels = stage.axes.back();
    const auto pixels = std::ranges::find(stage.axes, pixel_axis(stage), &Axis::index);
    if (pixels >= stage.axes.end() - 1 || !is_constant(pixels->begin, 0) || !is_constant(channels.begin, 0) ||
        !scalar_of(channels.end))
        return {};

    DenseForm form{.stage = stage, .condition = less(0, channels.end), .suffix = "_flat"};
    Block& body = form.stage.body;
    const Axis inner = without_edges(form, *pixels);
    serialise(body);
    unroll_along(body, pixels->index);

    const Var element = local("element", Type::I64);
    Flattener flattener(form.stage, pixels->index, element);
    rewrite_exprs(body, [&](const Expr& expr) { return flattener.flattened(expr, form); });
    int64_t longest = most_channels;
    bool is_suited = true;
    LaneSteps steps(pixels->index, body);
    visit_accesses(body, [&](const Expr& access, bool written) {
        if (!is_buffer(access->variable) || form.buffers.contains(access->variable)) return;
        is_suited = is_suited && !written && access->variable->extents.empty() && access->access.unproved == 0;
        if (mentions(access, {pixels->index})) form.shuffled = pixels->index;
        const bool skips = std::ranges::any_of(access->indices(), [&](const Expr& at) { return steps.slope(at) > 1; });
        longest = std::clamp<int64_t>((skips ? most_gathered_bytes : most_shuffled_bytes) / bytes_of(access->type), 1,
                                      longest);
    });
    if (!is_suited || form.buffers.empty()) return {};
    substitute(body, {{pixels->index, element / channels.end}, {channels.index, element % channels.end}});

    form.stage.axes.back() = elements_of(element, inner, channels.end, form);
    form.stage.axes.erase(form.stage.axes.begin() + (pixels - stage.axes.begin()));
    form.condition = both(form.condition, at_most(channels.end, longest));
    form.description = fmt::format("dense buffers' last two dimensions are one, when {} is at most {}",
                                   scalar_of(channels.end)->name, longest);
    return form;
}

} // namespace kgenc::cpu
