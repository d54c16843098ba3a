/* All that differs between targets. The build defines TARGET as cpu, opencl or cuda, and links device_TARGET.c.
 * Any failure ends the program on every rank. */
#ifndef FLOW_DEVICE_H
#define FLOW_DEVICE_H

#define PASTE_NOW(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_NOW(a, b, c)
#define QUOTE_NOW(text) #text
#define QUOTE(text) QUOTE_NOW(text)

#include QUOTE(PASTE(solver_, TARGET, ).h)

typedef PASTE(solver_, TARGET, ) Kernels;

#ifdef CL_TARGET_OPENCL_VERSION
typedef kg_opencl_buffer Buffer;
#else
typedef void* Buffer;
#endif

extern Kernels* kernels;

/* Declares `args` for a kernel, from its sizes. */
#define ARGS(kernel, ...)                                                                                              \
    PASTE(solver_##kernel##_, TARGET, _args) args = PASTE(solver_##kernel##_, TARGET, _init)(__VA_ARGS__)
#define LAUNCH(kernel) check_kernels(PASTE(solver_##kernel##_, TARGET, )(kernels, &args))
#define ON_KERNELS(call) PASTE(solver_, TARGET, _##call)(kernels)

void fail(const char* format, ...);
void check_kernels(kg_status status);

/* Opens `kernels`. The ranks of one machine share out its devices or cores. */
void open_device(int local_rank, int local_ranks);
void close_device(void);
/* Starts what has been launched, without waiting for it. */
void flush_device(void);

Buffer allocate(size_t bytes);
void release(Buffer buffer);
/* Both wait for earlier kernels. */
void upload(Buffer to, const void* from, size_t bytes);
void download(void* to, Buffer from, size_t bytes);

#endif
