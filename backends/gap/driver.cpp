#include "backends/gap/driver.hpp"

#include "backends/c/launcher.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

/// Lost in aligning the caller's block to 8 bytes, at each end.
constexpr int64_t alignment_loss = 16;

Stmt tell(std::string_view routine, std::vector<Expr> operands) {
    return Evaluate{c::handle_call(routine, Type::Void, std::move(operands))};
}

Expr ask(std::string_view routine, std::initializer_list<size_t> numbers) {
    std::vector<Expr> operands;
    for (const size_t number : numbers) operands.push_back(index(static_cast<int64_t>(number)));
    return c::handle_call(routine, Type::I32, std::move(operands));
}

/// The launcher has refused sizes above `largest_count`.
Ranges launcher_ranges(const Kernel& kernel) {
    Ranges ranges;
    for (const Var& size : kernel.sizes) ranges.assume(size, {0, largest_count});
    for (const Var& argument : kernel.arguments)
        if (argument->pool) ranges.assume(argument->pool->dimensions[0]->variable, {0, largest_count});
    const VarSet assigned = written_variables(kernel.body);
    visit_stmts(kernel.body, [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<For>()) {
            const Wide first = ranges.of(loop->axis.begin).low;
            ranges.assume(loop->axis.index, {first, std::max(first, ranges.of(loop->axis.end).high - 1)});
        }
        const auto* declaration = stmt.as<Declare>();
        if (declaration && declaration->value && declaration->variable->type == Type::I64 &&
            !assigned.contains(declaration->variable))
            ranges.assume(declaration->variable, ranges.of(declaration->value));
    });
    return ranges;
}

/// One stage's statements. L1 holds the group's partials, then the workspace, then the tiles.
class StageDriver {
public:
    StageDriver(const BasicKernel& kernel, const StageGroup& group, FlatBuffers& buffers, Var fault)
        : kernel(kernel), axes(kernel.stage.axes), group(group), buffers(buffers), fault(std::move(fault)),
          tables(kernel.tables()) {}

    int64_t least_l1() const {
        return alignment_loss + tiles_offset() + (axes.empty() ? 0 : kernel.plan.least_bytes(std::ssize(tables)));
    }

    Block statements(Ranges& ranges) const {
        Block out, work;
        Expr has_points = boolean(true);
        if (!axes.empty()) work.push_back(tell("start_tiles", {index(tiles_offset())}));
        for (size_t k = 0; k < axes.size(); k++) {
            const Axis& axis = axes[k];
            Expr count = is_constant(axis.begin, 0) ? axis.end : intrinsic("length", Type::I64, {axis.begin, axis.end});
            if (can_fault(count)) count = select(has_points, count, index(0));
            count = named(out, axis.index->name + "_count", count);
            has_points = both(has_points, binary(Op::Greater, count, index(0)));
            if (ranges.of(axis.end).high - ranges.of(axis.begin).low > largest_count)
                out.emplace_back(Require{at_most(count, largest_count),
                                         fmt::format("the range of {} is too large", axis.index->name)});
            work.push_back(tell("tile_axis", {count, index(kernel.plan.preferred[k])}));
        }
        for (const Stream& stream : kernel.plan.streams) describe(stream, work);
        for (const Var& table : tables)
            work.push_back(tell("table_box", {reference(table), index(table->elements() * bytes_of(table->type))}));
        if (axes.empty())
            work.emplace_back(fork());
        else
            work.emplace_back(While{c::handle_call("next_tile", Type::Bool), {fork()}});
        out.emplace_back(If{both(c::handle_call("is_running", Type::Bool), has_points), std::move(work)});
        return out;
    }

private:
    const BasicKernel& kernel;
    const std::vector<Axis>& axes;
    const StageGroup& group;
    FlatBuffers& buffers;
    Var fault;
    std::vector<Var> tables;

    int64_t tiles_offset() const { return group.partial_bytes + kernel.workspace_bytes; }

    /// The sides go outermost first, so that side k has the buffer's stride k.
    void describe(const Stream& stream, Block& out) const {
        const TileBox& box = stream.box;
        const StorageMap map = storage_map(*box.buffer);
        const FlatBuffer& flat = buffers.of(box.buffer);
        const size_t dimensions = box.sides.size();
        const Expr unit = dimensions == 0 ? map.row_length : index(map.placements[dimensions - 1].step);
        std::vector<std::string> use;
        if (stream.is_fetched()) use.emplace_back("KG_FETCH");
        if (box.written) use.emplace_back("KG_WRITE_BACK");
        if (!stream.is_dense) use.emplace_back("KG_IF_ROOM");
        out.push_back(tell("buffer_box", {reference(flat.elements), index(bytes_of(box.buffer->type)), unit,
                                          c::verbatim(join(use, " | "))}));
        for (size_t slot = 0; slot < map.strided.size(); slot++)
            out.push_back(side_of(box, map.strided[slot], load(flat.strides[slot])));
        if (dimensions > 0) out.push_back(side_of(box, dimensions - 1, unit));
    }

    Stmt side_of(const TileBox& box, size_t k, const Expr& stride) const {
        const Expr size = shape_of(*box.buffer)[k];
        if (k >= box.sides.size() || !box.sides[k]) return tell("whole_side", {size, stride});
        const Span& side = *box.sides[k];
        const auto axis = std::ranges::find(axes, side.axis, &Axis::index);
        const Expr start = (side.axis ? axis->begin * side.scale : index(0)) + side.base + side.low;
        return tell("box_side", {size, stride, index(side.axis ? axis - axes.begin() : 0), index(side.scale), start,
                                 index(side.length(1))});
    }

    Expr value_of(const TileFact& fact) const {
        if (fact.kind == TileFact::Kind::Box) return ask("box_address", {fact.number});
        if (fact.kind == TileFact::Kind::Stride) return ask("box_stride", {fact.number, fact.part});
        if (fact.kind == TileFact::Kind::First)
            return axes[fact.number].begin + cast(Type::I64, ask("tile_first", {fact.number}));
        if (fact.kind == TileFact::Kind::Start) {
            const std::vector<size_t> strided = storage_map(*kernel.plan.streams[fact.number].box.buffer).strided;
            return ask("box_start",
                       {fact.number, static_cast<size_t>(std::ranges::find(strided, fact.part) - strided.begin())});
        }
        Expr points = number(Type::I32, 1);
        const AxisGroup& merged = kernel.plan.groups[fact.number];
        for (size_t k = merged.first; k <= merged.last; k++) points = points * ask("tile_count", {k});
        return points;
    }

    Expr value_of(const Member& member) const {
        const Var& source = member.source;
        const auto in_l1 = [](int64_t offset) { return c::handle_call("in_l1", Type::I32, {index(offset)}); };
        switch (member.kind) {
        case Member::Kind::Fact: return value_of(member.fact);
        case Member::Kind::Value: return source->extents.empty() ? load(source) : reference(source);
        case Member::Kind::Memory:
            return group.partials.contains(source) ? in_l1(group.partials.at(source))
                                                   : reference(buffers.of(source).elements);
        case Member::Kind::Stride: return load(buffers.of(source).strides[member.fact.part]);
        case Member::Kind::Workspace: return in_l1(group.partial_bytes);
        case Member::Kind::Fault: return reference(fault);
        case Member::Kind::Table: break;
        }
        if (axes.empty()) return c::verbatim("NULL");
        return ask("box_address", {kernel.plan.streams.size() + (std::ranges::find(tables, source) - tables.begin())});
    }

    Launch fork() const {
        Function callee{.name = kernel.name, .group_limit = cores};
        Launch launch{.groups = index(1), .group_size = index(cores)};
        for (const Member& member : kernel.members) {
            callee.parameters.push_back(local(member.name, member.variable->type));
            launch.arguments.push_back(value_of(member));
        }
        launch.kernel = std::make_shared<const Function>(std::move(callee));
        return launch;
    }
};

class KernelDriver {
public:
    KernelDriver(const Kernel& kernel, const std::string& launcher, BasicKernelWriter& writer, bool may_fill_tables)
        : kernel(kernel), launcher(launcher), writer(writer), may_fill_tables(may_fill_tables),
          ranges(launcher_ranges(kernel)) {
        for (const Var& temp : kernel.temps) driver.body.emplace_back(Declare{.variable = temp, .zeroed = false});
        append(driver.body, lower(kernel.body));
        driver.buffers.leave_alone(writer.fault_word());
        driver.buffers.flatten(driver.body);
    }

    Driver driver;

private:
    const Kernel& kernel;
    const std::string& launcher;
    BasicKernelWriter& writer;
    bool may_fill_tables;
    Ranges ranges;

    void add_stages(const StageGroup& group, Block& out) {
        VarSet partials;
        for (const auto& [buffer, offset] : group.partials) partials.insert(buffer);
        for (const Stage& stage : group.stages) {
            const size_t number = driver.kernels.size() + 1;
            const std::string name = fmt::format("{}_tile{}", launcher, number == 1 ? "" : std::to_string(number));
            const BasicKernel& basic = driver.kernels.emplace_back(writer.write(name, stage, kernel, partials, ranges));
            const StageDriver tiles(basic, group, driver.buffers, writer.fault_word());
            driver.least_l1 = std::max(driver.least_l1, tiles.least_l1());
            append(out, tiles.statements(ranges));
        }
    }

    Block lower(Block host) {
        rewrite_stages(host, [&](Foreach stage, Block& out) {
            add_stages(spread_over_cores(std::move(stage), kernel, may_fill_tables), out);
        });
        return host;
    }
};

} // namespace

Driver drive(const Kernel& kernel, const std::string& launcher, BasicKernelWriter& writer, bool may_fill_tables) {
    return std::move(KernelDriver(kernel, launcher, writer, may_fill_tables).driver);
}

std::vector<std::string> fork_text(const Launch& launch, const std::vector<std::string>& arguments) {
    const Function& callee = *launch.kernel;
    std::vector<std::string> lines{fmt::format("{}_args_t kg_tile = {{", callee.name)};
    for (size_t k = 0; k < arguments.size(); k++)
        lines.push_back(fmt::format("    .{} = {},", callee.parameters[k]->name, arguments[k]));
    lines.emplace_back(arguments.empty() ? "    0};" : "};");
    lines.push_back(fmt::format("KG_FORK({}, &kg_tile);", callee.name));
    return lines;
}

} // namespace kgenc::gap
