#define _POSIX_C_SOURCE 199309L
#include "device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void check(cl_int status, const char* action) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "demo: cannot %s (OpenCL error %d)\n", action, status);
    exit(1);
}

static cl_device_id find_device(cl_device_type type) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device;
    check(clGetPlatformIDs(16, platforms, &count), "find an OpenCL platform");
    for (cl_uint i = 0; i < count && i < 16; i++)
        if (clGetDeviceIDs(platforms[i], type, 1, &device, NULL) == CL_SUCCESS) return device;
    return NULL;
}

Device open_device(void) {
    Device device = {0};
    cl_device_fp_config f64 = 0;
    cl_int status;
    cl_device_id id = find_device(CL_DEVICE_TYPE_GPU);
    device.is_gpu = id != NULL;
    if (!id) id = find_device(CL_DEVICE_TYPE_ALL);
    check(id ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "find an OpenCL device");
    clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof device.name, device.name, NULL);
    clGetDeviceInfo(id, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof f64, &f64, NULL);
    device.has_f64 = f64 != 0;
    device.context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
    check(status, "make a context");
    device.queue = clCreateCommandQueue(device.context, id, 0, &status);
    check(status, "make a queue");
    return device;
}

void close_device(Device* device) {
    clReleaseCommandQueue(device->queue);
    clReleaseContext(device->context);
}

void* allocate(size_t bytes) {
    void* memory = calloc(bytes, 1);
    check(memory ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "allocate memory");
    return memory;
}

cl_mem upload(const Device* device, void* data, size_t bytes) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(device->context, CL_MEM_COPY_HOST_PTR, bytes, data, &status);
    check(status, "make a buffer");
    return buffer;
}

void download(const Device* device, cl_mem buffer, void* data, size_t bytes) {
    check(clEnqueueReadBuffer(device->queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL), "read a buffer");
    clReleaseMemObject(buffer);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

double best_time(const Device* device, void (*enqueue)(void*), void* data) {
    const int calls = device->is_gpu ? 20 : 2;
    double best = INFINITY;
    for (int batch = 0; batch < 5; batch++) {
        const double start = now();
        for (int call = 0; call < calls; call++) enqueue(data);
        check(clFinish(device->queue), "finish");
        best = fmin(best, (now() - start) / calls);
    }
    return best;
}

typedef struct {
    cl_command_queue queue;
    cl_mem from, to;
    cl_kernel kernel;
    size_t vectors; /* of 16 bytes */
} Copy;

static void copy_by_driver(void* data) {
    const Copy* copy = data;
    check(clEnqueueCopyBuffer(copy->queue, copy->from, copy->to, 0, 0, 16 * copy->vectors, 0, NULL, NULL), "copy");
}

static void copy_by_kernel(void* data) {
    const Copy* copy = data;
    check(clEnqueueNDRangeKernel(copy->queue, copy->kernel, 1, NULL, &copy->vectors, NULL, 0, NULL, NULL), "copy");
}

/* A driver's copy may use one core of a CPU, so a kernel is tried too. */
double copy_time(const Device* device, size_t bytes) {
    const char* source = "kernel void copy(global const uint4* from, global uint4* to) {"
                         "    to[get_global_id(0)] = from[get_global_id(0)];"
                         "}";
    const size_t vectors = (bytes / 32 + 255) / 256 * 256;
    void* zeros = allocate(16 * vectors);
    cl_int status;
    cl_program program = clCreateProgramWithSource(device->context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL), "build the copy");
    Copy copy = {device->queue, upload(device, zeros, 16 * vectors), upload(device, zeros, 16 * vectors),
                 clCreateKernel(program, "copy", &status), vectors};
    check(status, "find the copy");
    clSetKernelArg(copy.kernel, 0, sizeof copy.from, &copy.from);
    clSetKernelArg(copy.kernel, 1, sizeof copy.to, &copy.to);

    const double seconds = fmin(best_time(device, copy_by_driver, &copy), best_time(device, copy_by_kernel, &copy));

    clReleaseKernel(copy.kernel);
    clReleaseProgram(program);
    clReleaseMemObject(copy.from);
    clReleaseMemObject(copy.to);
    free(zeros);
    return seconds * (double)bytes / (32.0 * (double)vectors);
}
