#include "device.h"

#include <omp.h>
#include <string.h>

void open_device(int local_rank, int local_ranks) {
    (void)local_rank;
    const int threads = omp_get_max_threads() / local_ranks;
    check_kernels(solver_cpu_open(&kernels, threads > 1 ? threads : 1));
}

void close_device(void) { solver_cpu_close(kernels); }
void flush_device(void) {}

Buffer allocate(size_t bytes) {
    Buffer buffer = kg_aligned_alloc(64, bytes);
    if (!buffer) fail("cannot allocate %zu bytes", bytes);
    return buffer;
}

void release(Buffer buffer) { kg_aligned_free(buffer); }
void upload(Buffer to, const void* from, size_t bytes) { memcpy(to, from, bytes); }
void download(void* to, Buffer from, size_t bytes) { memcpy(to, from, bytes); }
