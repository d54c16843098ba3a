#include "backends/target.hpp"

#include "backends/cpu/target.hpp"
#include "backends/cuda/target.hpp"
#include "backends/gap/target.hpp"
#include "backends/opencl/target.hpp"

namespace kgenc {

std::span<const Target> all_targets() {
    static const Target targets[] = {cuda::target(), opencl::target(), cpu::target(), gap::target()};
    return targets;
}

const Target* find_target(std::string_view name) {
    for (const Target& target : all_targets())
        if (target.name == name) return &target;
    return nullptr;
}

std::string module_name_for(std::string_view stem) {
    std::string name;
    for (const char c : stem) {
        const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
        if (plain || (!name.empty() && name.back() != '_')) name += plain ? c : '_';
    }
    if (name.ends_with('_')) name.pop_back();
    if (name.empty()) return "kernels";
    return name[0] <= '9' ? "kg_" + name : name;
}

} // namespace kgenc
