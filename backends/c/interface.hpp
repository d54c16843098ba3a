#pragma once
// The names and fields that a host program sees. Headers, the runner and bindings are all written from this.
#include "codegen/ir/module.hpp"

namespace kgenc {

/// One member of an argument struct.
struct Field {
    enum class Role : uint8_t {
        Size,    ///< int64_t; a parameter of `_init`
        Value,   ///< `host_type`, with the variable's extents
        Buffer,  ///< a pointer, or in OpenCL a `kg_opencl_buffer` of `mem` and `offset`
        Strides, ///< int64_t[], one for each of `storage_map(*variable).strided`
        Length,  ///< int64_t: the elements in a view's pool
    };
    Role role;
    std::string name; ///< reserved words and clashes already avoided
    ir::Var variable; ///< the size, value or buffer; for Strides the buffer, for Length the pool's size
    ir::Var argument; ///< the kernel argument that it belongs to; null for a size
    bool used = true; ///< false for a buffer that may be null
};

struct KernelInterface {
    /// The launcher, "blas_saxpy_cuda". The struct and the other calls add `_args`, `_init`, `_scratch` and `_pad_x`.
    std::string launcher;
    std::vector<Field> fields;
    /// The integer arguments that a dimension depends on. `_init` does not take them: it leaves KG_DENSE.
    std::vector<Field> shape_values;
};

/// The handle's type, "blas_cuda". Its calls add `_open`, `_close`, `_finish`, `_poll`, `_error` and so on.
std::string handle_name(std::string_view module, std::string_view target);

KernelInterface interface_of(const ir::Kernel& kernel, std::string_view module, std::string_view target);

/// The C type of a by-value argument. Halves are given as `float` and rounded by the launcher.
std::string_view host_type(ir::Type type);

} // namespace kgenc
