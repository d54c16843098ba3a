#pragma once
// A kernel's arguments as words: from its `/// test:` lines, and for a command that repeats a case.
#include "runner/inputs.hpp"

namespace kgenc {

/// One for each `test:` line of the kernel's comment, or one if it has none. Those of `words` that apply to the kernel
/// take the place of a line's own. Throws UserError.
std::vector<Inputs> test_settings(const ir::Kernel& kernel, const std::vector<std::string>& words);

/// What `parse_inputs` reads as the same inputs. Long arrays are saved in a new temporary folder, which stays.
std::vector<std::string> words_for(const ir::Kernel& kernel, const Inputs& inputs);

} // namespace kgenc
