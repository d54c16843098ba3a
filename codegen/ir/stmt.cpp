#include "codegen/ir/stmt.hpp"

namespace kgenc::ir {

Stmt::Stmt(decltype(node) node, Location location) : node(std::move(node)), location(location) {}
Stmt::Stmt(const Stmt& other) = default;
Stmt::Stmt(Stmt&& other) noexcept = default;
Stmt& Stmt::operator=(const Stmt& other) = default;
Stmt& Stmt::operator=(Stmt&& other) noexcept = default;
Stmt::~Stmt() = default;

} // namespace kgenc::ir
