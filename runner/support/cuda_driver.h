/* CUDA's part of a driver; see session.h. */
#include <cuda_runtime.h>

#define KGENC_BIND(field, buffer)                                                                                      \
    ((field) = (decltype(field))((char*)(buffer)->memory + (buffer)->offset * (buffer)->element_bytes))

static cudaStream_t kgenc_queue;

static const char* kgenc_check(cudaError_t status) { return status == cudaSuccess ? NULL : cudaGetErrorString(status); }

static const char* kgenc_wait(cudaError_t status) {
    return kgenc_check(status == cudaSuccess ? cudaStreamSynchronize(kgenc_queue) : status);
}

static const char* kgenc_describe(int device, int* is_gpu) {
    static cudaDeviceProp properties;
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || device >= count) return NULL;
    *is_gpu = 1;
    return cudaGetDeviceProperties(&properties, device) == cudaSuccess ? properties.name : NULL;
}

static const char* kgenc_connect(int device) {
    const char* error = kgenc_check(cudaSetDevice(device));
    return error ? error : kgenc_check(cudaStreamCreateWithFlags(&kgenc_queue, cudaStreamNonBlocking));
}

static void kgenc_disconnect(void) {
    if (kgenc_queue) cudaStreamDestroy(kgenc_queue);
    kgenc_queue = NULL;
}

static const char* kgenc_allocate(size_t bytes, void** memory) { return kgenc_check(cudaMalloc(memory, bytes)); }

static void kgenc_release(void* memory) { cudaFree(memory); }

static const char* kgenc_upload(void* memory, const void* host, size_t bytes) {
    return kgenc_wait(cudaMemcpyAsync(memory, host, bytes, cudaMemcpyHostToDevice, kgenc_queue));
}

static const char* kgenc_download(void* host, void* memory, size_t bytes) {
    return kgenc_wait(cudaMemcpyAsync(host, memory, bytes, cudaMemcpyDeviceToHost, kgenc_queue));
}

static const char* kgenc_copy(void* to, void* from, size_t bytes, int64_t count) {
    cudaError_t status = cudaSuccess;
    while (count-- > 0 && status == cudaSuccess)
        status = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, kgenc_queue);
    return kgenc_wait(status);
}
