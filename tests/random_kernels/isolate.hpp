#pragma once
// Work in child processes, since wrong code may crash, hang, or leave a device unusable.
#include "codegen/ir/traverse.hpp"

#include <string>

namespace kgenc::fuzz {

/// Gives the child's process number. What it throws is printed, and makes its exit status 2.
int start_child(ir::Callback<void()> work);
/// Gives why the child died, or nothing if it finished. Throws Unavailable if it threw.
std::string wait_for(int child);

void* shared_bytes(size_t count);
/// Memory that a process has in common with its later children, for as long as it lives.
template <class T>
T& make_shared_with_children() {
    return *new (shared_bytes(sizeof(T))) T();
}

} // namespace kgenc::fuzz
