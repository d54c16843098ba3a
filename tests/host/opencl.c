/* What only OpenCL's launcher does. The launcher is compiled in here, so that a weaker device can be stood in. */
#include "m_opencl.h"

#include <string.h>

static bool lacks_doubles, breaks_builds, lacks_memory;
static size_t kernel_limit, largest_group;

static cl_int device_info(cl_device_id device, cl_device_info what, size_t bytes, void* answer, size_t* used) {
    const cl_int status = clGetDeviceInfo(device, what, bytes, answer, used);
    char* doubles = what == CL_DEVICE_EXTENSIONS && lacks_doubles ? strstr(answer, "cl_khr_fp64") : NULL;
    if (doubles) memset(doubles, ' ', strlen("cl_khr_fp64"));
    return status;
}

static cl_int kernel_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t bytes,
                          void* answer, size_t* used) {
    const cl_int status = clGetKernelWorkGroupInfo(kernel, device, what, bytes, answer, used);
    if (kernel_limit) memcpy(answer, &kernel_limit, sizeof kernel_limit);
    return status;
}

static cl_program load_program(cl_context context, cl_uint count, const char** lines, const size_t* lengths,
                               cl_int* status) {
    if (breaks_builds) lines[0] = "#error planted\n";
    return clCreateProgramWithSource(context, count, lines, lengths, status);
}

static cl_mem make_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
    *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return lacks_memory ? NULL : clCreateBuffer(context, flags, bytes, host, status);
}

static cl_int enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* origin, const size_t* all,
                      const size_t* group, cl_uint waits, const cl_event* events, cl_event* event) {
    if (*group > largest_group) largest_group = *group;
    return clEnqueueNDRangeKernel(queue, kernel, axes, origin, all, group, waits, events, event);
}

#define clGetDeviceInfo device_info
#define clGetKernelWorkGroupInfo kernel_info
#define clCreateProgramWithSource load_program
#define clCreateBuffer make_buffer
#define clEnqueueNDRangeKernel enqueue
#include "m_opencl.c"

#include "harness.h"

static void reopen(void) {
    m_opencl_close(handle);
    CHECK(m_opencl_open(&handle, kgenc_queue) == KG_OK);
}

static void checks_buffers(void) {
    cl_mem all = counting(256);
    const cl_buffer_region second_half = {512, 512};
    cl_mem part = clCreateSubBuffer(all, 0, CL_BUFFER_CREATE_TYPE_REGION, &second_half, NULL);
    ARGS(saxpy, 128);
    args.a = 1, args.x.mem = all, args.y.mem = part, args.y.offset = 1;
    FAILS(LAUNCH(saxpy), KG_REFUSED, "y is too small: it has 512 bytes, and needs 516");
    args.y.offset = 0, args.x.offset = 1;
    FAILS(LAUNCH(saxpy), KG_REFUSED, "shares memory");
    args.x.offset = -1;
    FAILS(LAUNCH(saxpy), KG_REFUSED, "the offset of x");
    args.x.offset = 0;
    CHECK(LAUNCH(saxpy) == KG_OK && element(part, 3) == 134);
    kgenc_release(part), kgenc_release(all);
}

static void moves_between_queues(void) {
    void* x = counting(4);
    cl_device_id device = NULL;
    clGetCommandQueueInfo(kgenc_queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL);
    cl_command_queue other = clCreateCommandQueue(kgenc_context, device, 0, NULL);
    cl_command_queue unordered =
        clCreateCommandQueue(kgenc_context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    ARGS(saxpy, 4);
    args.a = 1, args.x.mem = args.y.mem = x;
    FAILS(m_opencl_set_queue(handle, unordered), KG_REFUSED, "out of order");
    CHECK(LAUNCH(saxpy) == KG_OK && m_opencl_set_queue(handle, other) == KG_OK && LAUNCH(saxpy) == KG_OK &&
          element(x, 3) == 12);
    m_opencl_close(handle);
    FAILS(m_opencl_open(&handle, unordered), KG_REFUSED, "out of order");
    CHECK(LAUNCH(saxpy) == KG_REFUSED);
    reopen();
    clReleaseCommandQueue(other), clReleaseCommandQueue(unordered), kgenc_release(x);
}

static void survives_a_weak_device(void) {
    void* x = counting(200);
    lacks_doubles = true, kernel_limit = 12, largest_group = 0;
    reopen();
    {
        ARGS(third, 2);
        args.x.mem = x;
        FAILS(LAUNCH(third), KG_UNSUPPORTED, "third: it needs f64");
    }
    ARGS(reverse, 200);
    args.x.mem = x;
    lacks_memory = true;
    FAILS(LAUNCH(reverse), KG_NO_MEMORY, "scratch");
    lacks_memory = false;
    CHECK(element(x, 0) == 0 && LAUNCH(reverse) == KG_OK && element(x, 0) == 199 && largest_group == 8);
    breaks_builds = true;
    reopen();
    FAILS(LAUNCH(reverse), KG_DEVICE_ERROR, "planted");
    breaks_builds = false;
    CHECK(element(x, 0) == 199 && LAUNCH(reverse) == KG_OK && element(x, 0) == 0);
    kgenc_release(x);
}

int main(void) {
    start();
    checks_buffers();
    moves_between_queues();
    survives_a_weak_device();
    stop();
    puts("passed");
}
