#include "backends/c/launch_checks.hpp"

#include "backends/c/launcher.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/passes/reduce.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::c {

using namespace ir;

namespace {

using Role = Field::Role;

Expr region(size_t number) { return verbatim(fmt::format("&regions[{}]", number)); }

Stmt return_unless(const Expr& passed) { return If{negation(passed), {Return{}}}; }

const Field& strides_of(const KernelInterface& interface, const Var& buffer) {
    return *std::find_if(interface.fields.begin(), interface.fields.end(),
                         [&](const Field& field) { return field.role == Role::Strides && field.variable == buffer; });
}

Block read_array(const Field& field) {
    const Var& array = field.variable;
    const Type given = is_half(array->type) ? Type::F32 : array->type;
    Block block{Declare{.variable = array, .zeroed = false}};
    append(block, for_each_element(array, [&](const std::vector<Expr>& at) {
               return Block{Store{load(array, at), cast(array->type, verbatim("args->" + field.name, given, at))}};
           }));
    return block;
}

/// 64-bit arithmetic wraps, which could turn an absurd dimension into a plausible one.
void refuse_overflow(const Var& buffer, const Expr& dimension, Block& out) {
    Ranges ranges;
    rewrite(dimension, [&](const Expr& part) {
        if (part->type != Type::I64 || part->op < Op::Add || part->op > Op::Multiply || ranges.is_exact(part))
            return part;
        const Expr ideal = binary(part->op, cast(Type::F64, part->operands[0]), cast(Type::F64, part->operands[1]));
        const Expr bound = constant(Type::F64, from_double(0x1p62, Type::F64));
        out.emplace_back(Require{both(less(ideal, bound), less(unary(Op::Negate, bound), ideal)),
                                 fmt::format("the dimension {} of {} overflows", to_text(dimension), buffer->name)});
        return part;
    });
}

} // namespace

std::vector<const Field*> buffer_fields(const KernelInterface& interface) {
    std::vector<const Field*> found;
    for (const Field& field : interface.fields)
        if (field.role == Role::Buffer) found.push_back(&field);
    return found;
}

Block read_values(const KernelInterface& interface) {
    Block block;
    for (const Field& field : interface.fields) {
        if (field.role == Role::Buffer || field.role == Role::Strides) continue;
        const Type type = field.variable->type;
        if (!field.variable->extents.empty())
            append(block, read_array(field));
        else
            block.emplace_back(
                Declare{field.variable, cast(type, verbatim("args->" + field.name, is_half(type) ? Type::F32 : type))});
    }
    return block;
}

Block describe_regions(const KernelInterface& interface) {
    Block block;
    size_t number = 0;
    for (const Field* field : buffer_fields(interface)) {
        const Variable& buffer = *field->variable;
        const StorageMap map = storage_map(buffer);
        const std::vector<Expr> shape = shape_of(buffer);
        const bool has_row = !buffer.dimensions.empty();
        const Placement row = has_row ? map.placements[buffer.dimensions.size() - 1] : Placement{};
        block.emplace_back(Evaluate{
            intrinsic("set_row", Type::Void,
                      {region(number), verbatim(string_literal(field->name)), index(bytes_of(buffer.type)),
                       has_row ? buffer.dimensions.back() : map.row_length, index(row.block), index(row.step)})});
        for (size_t slot = 0; slot < map.strided.size(); slot++) {
            const std::string stride = fmt::format("args->{}[{}]", strides_of(interface, field->variable).name, slot);
            block.emplace_back(Evaluate{
                intrinsic("add_axis", Type::Void, {region(number), shape[map.strided[slot]], verbatim(stride)})});
        }
        number++;
    }
    return block;
}

Block check_sizes(const Kernel& kernel, const KernelInterface& interface) {
    Block block;
    const auto check_size = [&](const std::string& name, const Expr& size) {
        block.push_back(return_unless(handle_call("check_size", Type::Bool, {verbatim(string_literal(name)), size})));
    };
    for (const Field& field : interface.fields)
        if (field.role == Role::Size || field.role == Role::Length) check_size(field.name, load(field.variable));
    for (const Field* field : buffer_fields(interface))
        for (const Expr& dimension : field->variable->dimensions)
            if (field->used) refuse_overflow(field->variable, dimension, block);
    for (const Var& temp : kernel.temps) {
        for (const Expr& dimension : temp->dimensions) {
            refuse_overflow(temp, dimension, block);
            if (!Ranges().of(dimension).within({0, largest_size}))
                check_size(fmt::format("the dimension {} of {}", to_text(dimension), temp->name), dimension);
        }
    }
    return block;
}

Block check_buffers(const Kernel& kernel, const KernelInterface& interface, FlatBuffers& buffers) {
    const std::vector<const Field*> fields = buffer_fields(interface);
    const VarSet written = written_variables(kernel.body);
    Block checks, declarations;
    std::map<Var, size_t> numbers;
    for (size_t k = 0; k < fields.size(); k++) {
        const Field& field = *fields[k];
        if (!field.used) continue;
        numbers[field.variable] = k;
        const bool is_pool = field.variable == field.argument->pool;
        const bool is_written = written.contains(is_pool ? field.argument : field.variable);
        checks.push_back(return_unless(
            verbatim(fmt::format("KG_USE(handle, &regions[{}], {}{}, args->{})", k,
                                 is_written ? "KG_WRITTEN" : "KG_READ", is_pool ? " | KG_POOL" : "", field.name),
                     Type::Bool)));
        const FlatBuffer& flat = buffers.of(field.variable);
        declarations.emplace_back(Declare{flat.elements, verbatim("args->" + field.name, flat.elements->type)});
        for (size_t slot = 0; slot < flat.strides.size(); slot++)
            declarations.emplace_back(
                Declare{flat.strides[slot], verbatim(fmt::format("regions[{}].strides[{}]", k, slot), Type::I64)});
    }
    if (numbers.size() > 1) {
        std::string twins;
        for (auto [first, second] : kernel.in_place) {
            if (written.contains(second)) std::swap(first, second);
            if (!written.contains(second) && numbers.contains(first) && numbers.contains(second))
                twins += fmt::format("{}, {}, ", numbers.at(first), numbers.at(second));
        }
        checks.emplace_back(Evaluate{verbatim(fmt::format("static const int twins[] = {{{}-1}}", twins))});
        checks.push_back(return_unless(handle_call(
            "check_overlap", Type::Bool, {verbatim("regions"), index(std::ssize(fields)), verbatim("twins")})));
    }
    append(checks, std::move(declarations));
    return checks;
}

} // namespace kgenc::c
