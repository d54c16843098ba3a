#pragma once
#include "codegen/ir/module.hpp"

namespace kgenc::ir {

/// Close to the language's own syntax, for messages: widening conversions are left out.
std::string to_text(const Expr& expr);
/// Such as "[3][5]".
std::string extents_text(std::span<const int64_t> extents);
/// An argument as it would be declared, such as "in f32 u(ny, nx)[5] aosoa(32)".
std::string declaration_text(const Variable& argument);

/// For reading the IR.
std::string to_text(std::span<const Stmt> block);
/// With the functions that it calls.
std::string to_text(const Kernel& kernel);

} // namespace kgenc::ir
