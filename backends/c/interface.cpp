#include "backends/c/interface.hpp"

#include "codegen/ir/layout.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"

namespace kgenc {

using namespace ir;

std::string handle_name(std::string_view module, std::string_view target) {
    return fmt::format("{}_{}", module, target);
}

KernelInterface interface_of(const Kernel& kernel, std::string_view module, std::string_view target) {
    KernelInterface interface {
        fmt::format("{}_{}_{}", module, kernel.name, target)
    };
    const VarSet used = free_variables(kernel.body);
    VarSet in_shapes;
    for (const Var& argument : kernel.arguments)
        for (const Expr& dimension : argument->dimensions) in_shapes.merge(variables_of(dimension));

    for (const Var& size : kernel.sizes) interface.fields.push_back({Field::Role::Size, size->name, size});
    for (const Var& argument : kernel.arguments) {
        if (argument->storage == Storage::Value) {
            interface.fields.push_back({Field::Role::Value, argument->name, argument, argument});
            if (in_shapes.contains(argument)) interface.shape_values.push_back(interface.fields.back());
        }
        for (const Var& buffer : memory_of(argument)) {
            interface.fields.push_back({Field::Role::Buffer, buffer->name, buffer, argument, used.contains(argument)});
            if (buffer == argument->pool) {
                const Var length = buffer->dimensions[0]->variable;
                interface.fields.push_back({Field::Role::Length, length->name, length, argument});
            } else if (!storage_map(*buffer).strided.empty()) {
                interface.fields.push_back({Field::Role::Strides, buffer->name + "_strides", buffer, argument});
            }
        }
    }
    return interface;
}

std::string_view host_type(Type type) {
    constexpr std::string_view names[] = {"bool",    "int8_t",   "int16_t",  "int32_t",  "int64_t",
                                          "uint8_t", "uint16_t", "uint32_t", "uint64_t", "float",
                                          "float",   "float",    "double",   "void"};
    return names[static_cast<size_t>(type)];
}

} // namespace kgenc
