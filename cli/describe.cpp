#include "backends/c/interface.hpp"
#include "cli/job.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "parser/text.hpp"

#include <nlohmann/json.hpp>

namespace kgenc {
namespace {

using Json = nlohmann::ordered_json;

template <class Enum>
std::string_view spell(Enum value, std::initializer_list<std::string_view> names) {
    return std::data(names)[static_cast<size_t>(value)];
}

Json describe(const ir::Var& argument, const KernelInterface& interface) {
    const bool is_buffer = argument->storage == ir::Storage::Buffer;
    Json json = {{"name", argument->name},
                 {"kind", is_buffer ? "buffer" : "value"},
                 {"type", ir::name_of(argument->type)},
                 {"direction", spell(argument->direction, {"in", "out", "inout"})},
                 {"extents", argument->extents}};
    if (is_buffer) {
        json["dimensions"] = Json::array();
        for (const ir::Expr& dimension : argument->dimensions) json["dimensions"].push_back(ir::to_text(dimension));
        json["layout"] = spell(argument->layout, {"aos", "soa", "aosoa", "view"});
        if (argument->layout == ir::Layout::Aosoa || argument->layout == ir::Layout::View)
            json["block"] = argument->block;
        json["used"] = std::ranges::any_of(interface.fields, [&](const Field& field) {
            return field.argument == argument && field.role == Field::Role::Buffer && field.used;
        });
    }
    json["declaration"] = ir::declaration_text(*argument);
    json["comment"] = argument->comment;
    return json;
}

Json describe(const Field& field) {
    Json json = {{"name", field.name}, {"role", spell(field.role, {"size", "value", "buffer", "strides", "length"})}};
    if (field.argument) json["argument"] = field.argument->name;
    if (field.role == Field::Role::Value || field.role == Field::Role::Buffer)
        json["type"] = ir::name_of(field.variable->type);
    if (field.role == Field::Role::Strides) json["count"] = ir::storage_map(*field.variable).strided.size();
    return json;
}

Json describe(const ir::Kernel& kernel, const std::string& module) {
    Json json = {{"name", kernel.name},        {"comment", kernel.comment}, {"sizes", Json::array()},
                 {"arguments", Json::array()}, {"fields", Json::array()},   {"launchers", Json::object()}};
    const KernelInterface interface = interface_of(kernel, module, all_targets().front().name);
    for (const ir::Var& size : kernel.sizes) json["sizes"].push_back(size->name);
    for (const ir::Var& argument : kernel.arguments) json["arguments"].push_back(describe(argument, interface));
    for (const Field& field : interface.fields) json["fields"].push_back(describe(field));
    for (const std::string& target : target_names())
        json["launchers"][target] = interface_of(kernel, module, target).launcher;
    return json;
}

class Describe : public Command {
public:
    std::vector<Option> options() override {
        return {{"module", &path, "FILE", "A .kg file", true},
                {"--name", &name, "NAME", "The module's name; by default the file's stem"}};
    }

    int run(const CommonOptions& common) override {
        if (name.empty()) name = default_module_name(path);
        if (const std::string fault = module_name_fault(name); !fault.empty()) throw UsageError("--name: " + fault);
        const CheckedModule checked = load_checked(path, common);
        Json json = {{"version", 1}, {"module", name}, {"kernels", Json::array()}};
        for (const ir::Kernel& kernel : checked.module.kernels) json["kernels"].push_back(describe(kernel, name));
        fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
        return 0;
    }

private:
    std::string path, name;
};

} // namespace

std::unique_ptr<Command> make_describe_command() { return std::make_unique<Describe>(); }

} // namespace kgenc
