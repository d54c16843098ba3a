#include "backends/gap/model.hpp"

#include "backends/c/names.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

constexpr DiagnosticKind no_gap_model{"no-gap-model"};

/// The AutoTiler has four loops, of which it cuts the last two.
constexpr size_t most_spaces = 4, cut_spaces = 2;

using Lines = std::vector<std::string>;

bool is_size_or_constant(const Expr& expr) {
    return constant_value(expr) || (scalar_of(expr) && expr->variable->storage == Storage::Size);
}

/// Whether the box is the buffer's elements at the tile's own points, in the order of the loops.
bool is_elementwise(const Stream& stream, std::span<const Axis> axes) {
    const TileBox& box = stream.box;
    auto axis = axes.begin();
    for (size_t k = 0; k < box.sides.size(); k++) {
        if (!box.sides[k] || !box.sides[k]->is_plain()) return false;
        axis = std::ranges::find(axis, axes.end(), box.sides[k]->axis, &Axis::index);
        if (axis == axes.end() || !same(axis->end, box.buffer->dimensions[k])) return false;
    }
    return stream.is_dense && box.buffer->extents.empty();
}

/// Empty if there is none.
std::string obstacle_to_model(const Kernel& kernel, const Driver& driver) {
    if (contains<Require>(kernel.body)) return "its launch has conditions to check";
    if (driver.kernels.size() != 1 || kernel.body.size() != 1 || !kernel.body[0].is<Foreach>())
        return "it is not a single stage of independent points";
    const BasicKernel& basic = driver.kernels[0];
    const std::vector<Axis>& axes = basic.stage.axes;
    if (axes.empty()) return "it has only one point";
    if (basic.plan.groups.size() > most_spaces) return "it needs more than four loops";
    for (const Axis& axis : axes)
        if (!is_constant(axis.begin, 0) || !is_size_or_constant(axis.end))
            return fmt::format("the range of {} is not a plain size", axis.index->name);
    for (const Stream& stream : basic.plan.streams)
        if (!is_elementwise(stream, axes))
            return fmt::format("{} is not used one element at a point, in the order of the loops",
                               stream.box.buffer->name);
    for (const Member& member : basic.members) {
        if (member.kind == Member::Kind::Memory) return fmt::format("{} cannot be tiled", member.source->name);
        if (member.kind == Member::Kind::Fault) return "it has checks that can fault";
        if (member.kind == Member::Kind::Workspace) return "its local arrays need L1";
        if (member.kind == Member::Kind::Fact && member.fact.kind == TileFact::Kind::First)
            return fmt::format("it uses the value of {}", axes[member.fact.number].index->name);
    }
    if (std::ranges::none_of(basic.plan.streams, [](const Stream& stream) { return stream.box.written; }))
        return "it writes nothing";
    return "";
}

/// A call of one of the AutoTiler's builders, which take their count first.
std::string counted(std::string_view builder, const Lines& items, int depth) {
    const std::string margin = "\n" + std::string(static_cast<size_t>(4 * depth), ' ');
    return fmt::format("{}({},{}{})", builder, items.size(), margin, join(items, "," + margin));
}

class ModelWriter {
public:
    ModelWriter(const Kernel& kernel, const BasicKernel& basic, const c::Printer& printer)
        : kernel(kernel), basic(basic), plan(basic.plan), printer(printer) {
        c::Scope scope;
        scope.reserve("name");
        for (const Var& size : kernel.sizes) sizes[size] = scope.claim(size->name);
    }

    std::string library(const std::string& launcher) const {
        Lines fields;
        for (const Member& member : basic.members) fields.push_back(typed(member));
        return fmt::format("void {0}_library(void) {{\n    LibKernelTemplate(\"{1}_args_t\", {2});\n"
                           "    LibKernel(\"{1}\", CALL_PARALLEL, 0, \"{1}_args_t\", 0);\n}}\n\n",
                           launcher, basic.name, counted("CArgs", fields, 2));
    }

    std::string model(const std::string& launcher) const {
        Lines parameters{"char* name"}, refusals, arguments, bindings, buffers;
        for (const Var& size : kernel.sizes) {
            parameters.push_back("int " + sizes.at(size));
            refusals.push_back(fmt::format("    if ({} <= 0) return 0;\n", sizes.at(size)));
        }
        std::string dimensions;
        Lines traffic;
        for (const Member& member : basic.members) {
            bindings.push_back(binding(member));
            if (is_box(member) || (member.kind == Member::Kind::Value && !sizes.contains(member.source)))
                arguments.push_back(typed(member));
            if (!is_box(member)) continue;
            const Variable& buffer = *member.source;
            Lines shape;
            for (const Expr& dimension : buffer.dimensions) shape.push_back(text_of(dimension));
            traffic.push_back(shape.empty() ? "1" : "(long long)" + join(shape, " * "));
            if (shape.empty()) shape.emplace_back("1");
            dimensions +=
                fmt::format("    AddKernel{}ArgDim(name, \"{}\", {}, {}, {});\n", is_float(buffer.type) ? "Float" : "",
                            member.name, shape.size() + 1, join(shape), bytes_of(buffer.type));
            buffers.push_back(kernel_argument(member));
        }
        const std::string call = fmt::format("Calls(1, Call(\"{}\", LOC_D{}, {}))", basic.name, plan.groups.size() - 1,
                                             counted("Bindings", bindings, 3));
        const Lines parts{spaces(), "TILE_VER", counted("CArgs", arguments, 3), call, counted("KerArgs", buffers, 3)};
        return fmt::format("int {}_model({}) {{\n{}    if (!UserKernel(name,\n        {}))\n        return 0;\n"
                           "    AddKernelInfos(name, AT_KERINFO_OPER, (long long){} * {}, 0);\n"
                           "    AddKernelInfos(name, AT_KERINFO_BANDWIDTH, {}, 0);\n{}    return 1;\n}}\n\n",
                           launcher, join(parameters), join(refusals, ""), join(parts, ",\n        "),
                           points_of({0, basic.stage.axes.size() - 1}),
                           std::max<int64_t>(cost_of(basic.stage.point), 1), join(traffic, " + "), dimensions);
    }

private:
    const Kernel& kernel;
    const BasicKernel& basic;
    const Plan& plan;
    const c::Printer& printer;
    std::map<Var, std::string> sizes;

    static bool is_box(const Member& member) {
        return member.kind == Member::Kind::Fact && member.fact.kind == TileFact::Kind::Box;
    }
    bool is_cut(size_t group) const { return group + cut_spaces >= plan.groups.size(); }

    std::string typed(const Member& member) const {
        return fmt::format("TCArg(\"{}\", \"{}\")", type_of(member, printer), member.name);
    }

    std::string text_of(const Expr& size) const {
        return scalar_of(size) ? sizes.at(size->variable) : std::to_string(size->value.integer());
    }

    std::string points_of(const AxisGroup& group) const {
        return join(std::span(&basic.stage.axes[group.first], group.last - group.first + 1), " * ",
                    [&](const Axis& axis) { return text_of(axis.end); });
    }

    std::string spaces() const {
        Lines items;
        for (size_t k = 0; k < plan.groups.size(); k++)
            items.push_back(is_cut(k) ? fmt::format("IterParSpace(KER_ITER_D{}, {}, {})", k, points_of(plan.groups[k]),
                                                    k + 1 == plan.groups.size() ? cores : 1)
                                      : fmt::format("IterFixedSpace(KER_ITER_D{}, {})", k, points_of(plan.groups[k])));
        items.emplace_back("IterTiledSpace(KER_ITER_TILE0)");
        return counted("KernelIterSpace", items, 3);
    }

    std::string binding(const Member& member) const {
        if (is_box(member)) return fmt::format("K_Arg(\"{}\", KER_ARG_TILE)", member.name);
        if (member.kind == Member::Kind::Table) return "Imm(0)";
        if (member.kind == Member::Kind::Value)
            return sizes.contains(member.source) ? fmt::format("Imm({})", sizes.at(member.source))
                                                 : fmt::format("C_Arg(\"{}\")", member.name);
        if (!is_cut(member.fact.number)) return "Imm(1)";
        const auto output = std::ranges::find_if(basic.members, [&](const Member& other) {
            return is_box(other) && plan.streams[other.fact.number].box.written;
        });
        return fmt::format("K_ArgPar(\"{}\", KER_ARG_PARTILE_SIZE, KER_ITER_D{})", output->name, member.fact.number);
    }

    std::string kernel_argument(const Member& member) const {
        const Stream& stream = plan.streams[member.fact.number];
        Lines along;
        for (size_t k = 0; k < plan.groups.size(); k++)
            if (stream.box.side_along(basic.stage.axes[plan.groups[k].first].index))
                along.push_back(fmt::format("KER_ITER_D{}", k));
        const char* flags = along.empty()         ? "O_IN | O_BUFF | O_NTILED"
                            : !stream.box.written ? "O_IN | O_DB"
                            : stream.is_fetched() ? "O_IN | O_OUT | O_DB"
                                                  : "O_OUT | O_DB";
        if (along.empty()) along.emplace_back("KER_ITER_TILE0");
        return fmt::format("KerArg(\"{0}\", KerArgSpace({1}, {2}), {3}, 1, 1, {4}, 0, 0, 0, \"{0}\")", member.name,
                           along.size(), join(along), flags, bytes_of(member.source->type));
    }
};

} // namespace

std::string model_of(const Kernel& kernel, const std::string& launcher, const Driver& driver,
                     const c::Printer& printer) {
    if (const std::string obstacle = obstacle_to_model(kernel, driver); !obstacle.empty())
        throw Diagnostic{no_gap_model, kernel.location,
                         fmt::format("an AutoTiler model cannot express '{}': {}; kgenc's own driver runs it, so move "
                                     "it to a module that is generated without --gap-model",
                                     kernel.name, obstacle)};
    const ModelWriter writer(kernel, driver.kernels[0], printer);
    return writer.library(launcher) + writer.model(launcher);
}

} // namespace kgenc::gap
