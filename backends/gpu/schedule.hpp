#pragma once
#include "backends/tuning.hpp"
#include "codegen/passes/address.hpp"

namespace kgenc::gpu {

/// The launcher's statements for a prepared kernel, flattened: each stage becomes a choice among launches. Their
/// functions are not yet legalised, and have only the ends of their names.
ir::Block schedule(const ir::Kernel& kernel, const KnobValues& knobs, ir::FlatBuffers buffers);

} // namespace kgenc::gpu
