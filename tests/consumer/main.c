#define CL_TARGET_OPENCL_VERSION 120
#include "kg_2d_scale_opencl.h"

#include <stdio.h>

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);

    double y[2] = {1, 10};
    kg_2d_scale_opencl* handle;
    kg_2d_scale_apply_opencl_args args = kg_2d_scale_apply_opencl_init(2);
    args.y.mem = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof y, y, NULL);
    if (kg_2d_scale_opencl_open(&handle, queue) != KG_OK || kg_2d_scale_apply_opencl(handle, &args) != KG_OK) return 1;
    clEnqueueReadBuffer(queue, args.y.mem, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);
    kg_2d_scale_opencl_close(handle);
    printf("%g %g\n", y[0], y[1]);
    return 0;
}
