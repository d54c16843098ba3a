#include "codegen/analysis/prover/model.hpp"

#include "codegen/analysis/prover/walker.hpp"

namespace kgenc::prover {

Formula facts_of(const Knowledge* known) {
    Formula all;
    for (; known != nullptr; known = known->outer) all = std::move(all) && known->formula;
    return all;
}

ir::Border Site::border(size_t position) const {
    return writes || position >= array()->dimensions.size() ? ir::Border::None : access->access.border;
}

Model::Model(const ir::Kernel& kernel) { Walker(*this, kernel.body).walk(kernel); }

Model::Model(const ir::Function& function) { Walker(*this, function.body).walk(function); }

} // namespace kgenc::prover
