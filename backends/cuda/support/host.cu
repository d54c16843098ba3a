/* CUDA's part of a launcher; see context.c. */

//: kg_handle
struct MODULE {
    kg_context context;
    cudaStream_t stream;
    int device, callers_device;
    char device_name[256];
    int64_t group_limit, device_threads;
    bool has_work;
    cudaEvent_t moved;
    volatile uint32_t* fault_words; /* in host memory that the device can write, so that polling needs no copy */
    char* given_scratch;
    size_t given_bytes, own_bytes;
    /* Each block is at least twice the last. Outgrown ones are kept, since a graph may still use them. */
    char* blocks[64];
    int block_count;
};
typedef struct MODULE kg_handle;

//: kg_check
static inline bool kg_check(kg_handle* handle, cudaError_t status, const char* doing) {
    if (status == cudaSuccess) return true;
    cudaGetLastError(); /* it is reported here, and not again to the caller's next check */
    return kg_fail(handle, status == cudaErrorMemoryAllocation ? KG_NO_MEMORY : KG_DEVICE_ERROR, "%s failed: %s", doing,
                   cudaGetErrorString(status));
}

//: kg_is_capturing
static inline bool kg_is_capturing(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    return cudaStreamIsCapturing(stream, &status) == cudaSuccess && status != cudaStreamCaptureStatusNone;
}

//: kg_find_device
static inline bool kg_find_device(kg_handle* handle, cudaStream_t stream, int* device) {
#if CUDART_VERSION >= 12080
    if (!kg_is_capturing(stream)) return kg_check(handle, cudaStreamGetDevice(stream, device), "finding the device");
#endif
    (void)stream;
    return kg_check(handle, cudaGetDevice(device), "finding the device");
}

//: kg_enter kg_leave
static inline void kg_enter(kg_handle* handle) {
    handle->callers_device = handle->device;
    if (kg_check(handle, cudaGetDevice(&handle->callers_device), "finding the device") &&
        handle->callers_device != handle->device)
        kg_check(handle, cudaSetDevice(handle->device), "choosing the device");
}

static inline void kg_leave(kg_handle* handle) {
    if (handle->callers_device != handle->device) cudaSetDevice(handle->callers_device);
}

//: kg_connect
static inline bool kg_connect(kg_handle* handle) {
    cudaDeviceProp device;
    void* words = NULL;
    if (!kg_check(handle, cudaGetDeviceProperties(&device, handle->device), "describing the device") ||
        !kg_check(handle, cudaHostAlloc(&words, sizeof handle->context.faults, cudaHostAllocMapped), "allocating"))
        return false;
    handle->fault_words = (uint32_t*)memset(words, 0, sizeof handle->context.faults);
    memcpy(handle->device_name, device.name, sizeof handle->device_name);
    handle->group_limit = device.maxThreadsPerBlock;
    handle->device_threads = (int64_t)device.multiProcessorCount * device.maxThreadsPerMultiProcessor;
    return kg_check(handle, cudaEventCreateWithFlags(&handle->moved, cudaEventDisableTiming), "making an event");
}

//: kg_reserve
static inline bool kg_reserve(kg_handle* handle, int64_t needed) {
    const size_t bytes = (size_t)needed;
    if (bytes <= (handle->given_scratch ? handle->given_bytes : handle->own_bytes)) return true;
    if (handle->given_scratch)
        return kg_fail(handle, KG_REFUSED, "it needs %zu bytes of scratch, and was given %zu", bytes,
                       handle->given_bytes);
    if (kg_is_capturing(handle->stream))
        return kg_fail(handle, KG_REFUSED,
                       "it needs %zu bytes of scratch; before a capture, give them with set_scratch", bytes);
    const size_t grown = bytes > 2 * handle->own_bytes ? bytes : 2 * handle->own_bytes;
    if (!kg_check(handle, cudaMalloc((void**)&handle->blocks[handle->block_count], grown), "allocating scratch"))
        return false;
    handle->block_count++;
    handle->own_bytes = grown;
    return true;
}

//: kg_scratch
static inline void* kg_scratch(kg_handle* handle, int64_t elements, int bytes_each) {
    const char* own = handle->block_count > 0 ? handle->blocks[handle->block_count - 1] : NULL;
    const uintptr_t start = (uintptr_t)(handle->given_scratch ? handle->given_scratch : own);
    return (void*)(start + (uintptr_t)kg_take_scratch(handle, elements, bytes_each));
}

//: kg_fault_word
static inline void* kg_fault_word(kg_handle* handle) { return (void*)&handle->fault_words[handle->context.kernel]; }

//: kg_by_value
/* Turns an array into the struct that carries it to a kernel. */
namespace {
struct kg_by_value {
    const void* array;
    template <class Holder>
    operator Holder() const {
        Holder holder;
        memcpy(&holder, array, sizeof holder);
        return holder;
    }
};
} /* namespace */

//: kg_launch
template <class Type>
struct kg_as {
    typedef Type type;
};

template <class... Parameters>
static void kg_launch(kg_handle* handle, void (*kernel)(Parameters...), int64_t groups, int64_t threads,
                      typename kg_as<Parameters>::type... arguments) {
    if (groups < 1 || !kg_is_running(handle)) return;
    void* places[] = {(void*)&arguments..., NULL};
    const dim3 grid((unsigned)groups), group((unsigned)threads);
    handle->has_work = true;
    kg_check(handle, cudaLaunchKernel((const void*)kernel, grid, group, places, 0, handle->stream), "the launch");
}
