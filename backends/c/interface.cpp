#include "backends/c/interface.hpp"

#include "backends/c/dialect.hpp"
#include "backends/c/names.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"

namespace kgenc {

using namespace ir;

namespace {

using Role = Field::Role;

void add_buffer(const Var& buffer, const std::string& name, const Var& argument, bool used,
                std::vector<Field>& fields) {
    fields.push_back({Role::Buffer, name, buffer, argument, used});
    if (!storage_map(*buffer).strided.empty())
        fields.push_back({Role::Strides, name + "_stride", buffer, argument, used});
}

/// The user's own names are settled first, so that it is a made-up name that gives way.
void settle_names(std::vector<Field>& fields) {
    const auto rank = [](const Field& field) {
        const bool is_users = !field.argument || (field.name == field.argument->name);
        return !is_users ? 2 : c::public_name(field.name) == field.name ? 0 : 1;
    };
    std::vector<int> ranks;
    for (const Field& field : fields) ranks.push_back(rank(field));
    std::set<std::string> taken;
    for (int turn = 0; turn < 3; turn++) {
        for (size_t k = 0; k < fields.size(); k++) {
            if (ranks[k] != turn) continue;
            std::string& name = fields[k].name = c::public_name(fields[k].name);
            while (!taken.insert(name).second) name += '_';
        }
    }
}

} // namespace

std::string handle_name(std::string_view module, std::string_view target) {
    return fmt::format("{}_{}", module, target);
}

KernelInterface interface_of(const Kernel& kernel, std::string_view module, std::string_view target) {
    KernelInterface result{.launcher = fmt::format("{}_{}_{}", module, kernel.name, target)};
    std::vector<Field>& fields = result.fields;
    for (const Var& size : kernel.sizes) fields.push_back({Role::Size, size->name, size});
    const VarSet used = free_variables(kernel.body);
    VarSet shaping;
    for (const Var& argument : kernel.arguments) {
        const std::string& name = argument->name;
        const bool is_used = used.contains(argument);
        for (const Expr& dimension : argument->dimensions) shaping.merge(variables_of(dimension));
        if (argument->storage != Storage::Buffer) {
            fields.push_back({Role::Value, name, argument, argument});
        } else if (argument->layout != Layout::View) {
            add_buffer(argument, name, argument, is_used, fields);
        } else {
            add_buffer(argument->pool, name, argument, is_used, fields);
            fields.push_back({Role::Length, name + "_length", argument->pool->dimensions[0]->variable, argument});
            add_buffer(argument->offsets, name + "_offsets", argument, is_used, fields);
            if (argument->steps) add_buffer(argument->steps, name + "_steps", argument, is_used, fields);
        }
    }
    settle_names(fields);
    for (const Field& field : fields)
        if (field.role == Role::Value && shaping.contains(field.variable)) result.shape_values.push_back(field);
    return result;
}

std::string_view host_type(Type type) {
    return c::Dialect().types[static_cast<size_t>(is_half(type) ? Type::F32 : type)];
}

} // namespace kgenc
