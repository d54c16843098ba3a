#include "runner/shim.hpp"

#include "parser/text.hpp"

namespace kgenc {
namespace {

std::string case_text(const KernelInterface& kernel, size_t number) {
    std::vector<std::string> parameters;
    std::string assignments;
    for (size_t k = 0; k < kernel.fields.size(); k++) {
        const Field& field = kernel.fields[k];
        if (field.role == Field::Role::Size) {
            parameters.push_back(fmt::format("*(int64_t*)fields[{}]", k));
        } else if (field.role == Field::Role::Buffer) {
            assignments += fmt::format("        if (fields[{0}]) KGENC_BIND(args.{1}, (kgenc_buffer*)fields[{0}]);\n",
                                       k, field.name);
        } else {
            assignments += fmt::format("        if (fields[{0}]) memcpy(&args.{1}, fields[{0}], sizeof args.{1});\n", k,
                                       field.name);
        }
    }
    return fmt::format("    if (kernel == {0}) {{\n"
                       "        {1}_args args = {1}_init({2});\n"
                       "{3}"
                       "        while (count-- > 0 && status == KG_OK) status = {1}(kgenc_handle, &args);\n"
                       "    }}\n",
                       number, kernel.launcher, join(parameters), assignments);
}

} // namespace

std::string shim_text(const std::vector<KernelInterface>& kernels, const std::string& handle, const std::string& source,
                      const Toolchain& toolchain) {
    std::string cases;
    for (size_t number = 0; number < kernels.size(); number++) cases += case_text(kernels[number], number);
    return fmt::format("#include \"{}\"\n\n"
                       "#define KGENC_HANDLE(suffix) {}##suffix\n"
                       "#include \"runner/support/driver.h\"\n"
                       "#include \"runner/support/{}\"\n"
                       "#include \"runner/support/{}\"\n\n"
                       "static kg_status kgenc_enqueue(int kernel, void* const* fields, int64_t count) {{\n"
                       "    kg_status status = KG_OK;\n"
                       "    (void)fields;\n"
                       "{}"
                       "    return status;\n"
                       "}}\n",
                       source, handle, toolchain.driver, toolchain.session, cases);
}

} // namespace kgenc
