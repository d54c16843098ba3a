#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <stdint.h>

#ifndef KG_OPENCL_COMMON
#define KG_OPENCL_COMMON
typedef struct {
    cl_mem mem;
    int64_t offset; /* in elements */
} kg_opencl_buffer;
#endif
