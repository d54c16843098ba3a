#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// Is shown a kernel after each pass, for tests.
using PassObserver = Callback<void(const Kernel& kernel, std::string_view pass)>;

/// What a target is shortest of.
enum class Scarce : uint8_t { Bandwidth, Instructions };

/// The passes that every target starts with. Afterwards each kernel is a launcher's statements around stages (see
/// split_stages.hpp), with no views, and the functions that it calls need only legalising.
Module prepare(Module module, Scarce scarce = Scarce::Bandwidth);
/// The same, validating the IR after each pass and not only after the last.
Module prepare(Module module, PassObserver observer);

} // namespace kgenc::ir
