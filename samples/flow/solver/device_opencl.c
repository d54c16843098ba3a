#include "device.h"

static cl_context context;
static cl_command_queue queue;

static void check(cl_int status, const char* action) {
    if (status != CL_SUCCESS) fail("cannot %s (OpenCL error %d)", action, status);
}

static cl_device_id find_device(cl_device_type type, cl_uint local_rank) {
    enum { MOST = 16 };
    cl_platform_id platforms[MOST];
    cl_device_id devices[MOST];
    cl_uint platform_count, count;
    check(clGetPlatformIDs(MOST, platforms, &platform_count), "find an OpenCL platform");
    for (cl_uint i = 0; i < platform_count && i < MOST; i++)
        if (clGetDeviceIDs(platforms[i], type, MOST, devices, &count) == CL_SUCCESS)
            return devices[local_rank % (count < MOST ? count : MOST)];
    return NULL;
}

void open_device(int local_rank, int local_ranks) {
    (void)local_ranks;
    cl_int status;
    cl_device_id device = find_device(CL_DEVICE_TYPE_GPU, local_rank);
    if (!device) device = find_device(CL_DEVICE_TYPE_ALL, local_rank);
    if (!device) fail("there is no OpenCL device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "make a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "make a queue");
    check_kernels(solver_opencl_open(&kernels, queue));
}

void close_device(void) {
    solver_opencl_close(kernels);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

void flush_device(void) { check(clFlush(queue), "flush the queue"); }

Buffer allocate(size_t bytes) {
    cl_int status;
    const Buffer buffer = {clCreateBuffer(context, CL_MEM_READ_WRITE, bytes > 0 ? bytes : 1, NULL, &status), 0};
    check(status, "make a buffer");
    return buffer;
}

void release(Buffer buffer) { check(clReleaseMemObject(buffer.mem), "release a buffer"); }

void upload(Buffer to, const void* from, size_t bytes) {
    check(clEnqueueWriteBuffer(queue, to.mem, CL_TRUE, 0, bytes, from, 0, NULL, NULL), "write a buffer");
}

void download(void* to, Buffer from, size_t bytes) {
    check(clEnqueueReadBuffer(queue, from.mem, CL_TRUE, 0, bytes, to, 0, NULL, NULL), "read a buffer");
}
