#pragma once
#include "backends/tuning.hpp"
#include "codegen/passes/address.hpp"

namespace kgenc::gpu {

/// The launcher's statements for a prepared kernel, flattened: each stage becomes a choice among launches. Their
/// functions' names start with `prefix`. `legalise` finishes the device's code for its dialect.
ir::Block schedule(const ir::Kernel& kernel, const KnobValues& knobs, const std::string& prefix,
                   ir::FlatBuffers& buffers, ir::Callback<void(ir::Block&)> legalise);

} // namespace kgenc::gpu
