/* OpenCL's part of a driver; see session.h. */
#include <CL/cl.h>
#include <stdio.h>

#define KGENC_BIND(field, buffer) ((field).mem = (cl_mem)(buffer)->memory, (field).offset = (buffer)->offset)

static cl_context kgenc_context;
static cl_command_queue kgenc_queue;

static const char* kgenc_check(cl_int status) {
    static char text[40];
    if (status == CL_SUCCESS) return NULL;
    if (status == CL_INVALID_BUFFER_SIZE) return "the buffer is larger than the device allows";
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) return "out of memory";
    snprintf(text, sizeof text, "OpenCL error %d", (int)status);
    return text;
}

/* Counts the devices of all platforms. Null past the last. */
static cl_device_id kgenc_device(int device) {
    enum { most = 64 };
    cl_platform_id platforms[most];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(most, platforms, &platform_count) != CL_SUCCESS) return NULL;
    for (cl_uint k = 0; k < platform_count && k < most; k++) {
        cl_device_id devices[most];
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[k], CL_DEVICE_TYPE_ALL, most, devices, &count) != CL_SUCCESS) continue;
        if (count > most) count = most;
        if (device < (int)count) return devices[device];
        device -= (int)count;
    }
    return NULL;
}

static const char* kgenc_describe(int device, int* is_gpu) {
    static char name[1024];
    cl_device_type type = 0;
    cl_device_id id = kgenc_device(device);
    if (!id || clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof name, name, NULL) != CL_SUCCESS) return NULL;
    clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    *is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
    return name;
}

static const char* kgenc_connect(int device) {
    cl_device_id id = kgenc_device(device);
    cl_int status = CL_SUCCESS;
    kgenc_context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
    if (status == CL_SUCCESS) kgenc_queue = clCreateCommandQueue(kgenc_context, id, 0, &status);
    return kgenc_check(status);
}

static void kgenc_disconnect(void) {
    if (kgenc_queue) clReleaseCommandQueue(kgenc_queue);
    if (kgenc_context) clReleaseContext(kgenc_context);
    kgenc_queue = NULL;
    kgenc_context = NULL;
}

static const char* kgenc_allocate(size_t bytes, void** memory) {
    cl_int status = CL_SUCCESS;
    *memory = clCreateBuffer(kgenc_context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    return kgenc_check(status);
}

static void kgenc_release(void* memory) { clReleaseMemObject((cl_mem)memory); }

static const char* kgenc_upload(void* memory, const void* host, size_t bytes) {
    return kgenc_check(clEnqueueWriteBuffer(kgenc_queue, (cl_mem)memory, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
}

static const char* kgenc_download(void* host, void* memory, size_t bytes) {
    return kgenc_check(clEnqueueReadBuffer(kgenc_queue, (cl_mem)memory, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
}

static const char* kgenc_copy(void* to, void* from, size_t bytes, int64_t count) {
    cl_int status = CL_SUCCESS;
    while (count-- > 0 && status == CL_SUCCESS)
        status = clEnqueueCopyBuffer(kgenc_queue, (cl_mem)from, (cl_mem)to, 0, 0, bytes, 0, NULL, NULL);
    return kgenc_check(status == CL_SUCCESS ? clFinish(kgenc_queue) : status);
}
