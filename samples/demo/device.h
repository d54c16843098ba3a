/* The OpenCL plumbing of the demo. Nothing here knows about kgenc. Any failure ends the program. */
#ifndef DEMO_DEVICE_H
#define DEMO_DEVICE_H
#include <CL/cl.h>

typedef struct {
    cl_context context;
    cl_command_queue queue;
    char name[256];
    int is_gpu, has_f64;
} Device;

/* The first GPU, else the first device. */
Device open_device(void);
void close_device(Device* device);

void* allocate(size_t bytes);
cl_mem upload(const Device* device, void* data, size_t bytes);
/* Also releases the buffer. */
void download(const Device* device, cl_mem buffer, void* data, size_t bytes);

/* The least time, in seconds, of several calls of `enqueue`. */
double best_time(const Device* device, void (*enqueue)(void*), void* data);

/* The least time of a plain copy that reads and writes `bytes` in all. */
double copy_time(const Device* device, size_t bytes);

#endif
