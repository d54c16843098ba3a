#include "device.h"

#include <cuda_runtime_api.h>

static void check(cudaError_t status) {
    if (status != cudaSuccess) fail("CUDA: %s", cudaGetErrorString(status));
}

void open_device(int local_rank, int local_ranks) {
    (void)local_ranks;
    int devices;
    check(cudaGetDeviceCount(&devices));
    check(cudaSetDevice(local_rank % devices));
    check_kernels(solver_cuda_open(&kernels, NULL));
}

void close_device(void) { solver_cuda_close(kernels); }
void flush_device(void) {}

Buffer allocate(size_t bytes) {
    Buffer buffer;
    check(cudaMalloc(&buffer, bytes));
    return buffer;
}

void release(Buffer buffer) { check(cudaFree(buffer)); }
void upload(Buffer to, const void* from, size_t bytes) { check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice)); }
void download(void* to, Buffer from, size_t bytes) { check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost)); }
