/* OpenCL's part of a launcher; see context.c. The generated text has KG_SLOTS, which counts the entries and tables. */

//: kg_handle KG_F64 KG_ATOMICS_64
enum { KG_F64 = 1, KG_ATOMICS_64 = 2 };

struct MODULE {
    kg_context context;
    cl_command_queue queue, side_queue;
    cl_context cl;
    cl_device_id device;
    char device_name[256], options[160];
    int features;
    bool is_cpu;
    int64_t group_limit, device_threads;
    /* Each is built or copied when a launch first needs it. */
    cl_kernel kernels[KG_SLOTS];
    size_t group_limits[KG_SLOTS];
    cl_mem tables[KG_SLOTS];
    /* The launch that is being given its arguments. */
    cl_kernel kernel;
    cl_uint argument;
    size_t all_threads, group_threads;
    cl_mem scratch;
    size_t scratch_bytes;
    bool scratch_is_given, may_fault;
    cl_mem fault_words;
    cl_event last_launch, fetch; /* of a kernel that may have faulted; of the copy into `fetched` */
    uint32_t fetched[KG_KERNELS];
};
typedef struct MODULE kg_handle;

//: kg_check
static inline bool kg_check(kg_handle* handle, cl_int status, const char* doing) {
    if (status == CL_SUCCESS) return true;
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
        status == CL_INVALID_BUFFER_SIZE)
        return kg_fail(handle, KG_NO_MEMORY, "%s failed: out of memory", doing);
    return kg_fail(handle, KG_DEVICE_ERROR, "%s failed: OpenCL error %d", doing, (int)status);
}

//: kg_check_queue
static inline bool kg_check_queue(kg_handle* handle, cl_command_queue queue, cl_context* context,
                                  cl_device_id* device) {
    cl_command_queue_properties properties = 0;
    if (!queue) return kg_refuse(handle, "the queue is null");
    cl_int status = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if (status == CL_SUCCESS)
        status = clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), context, NULL);
    if (status == CL_SUCCESS)
        status = clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), device, NULL);
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return kg_refuse(handle, "the queue is out of order, and kernels need an in-order one");
    return kg_check(handle, status, "describing the queue");
}

//: kg_connect
static inline bool kg_ask_device(kg_handle* handle, cl_device_info what, size_t bytes, void* answer) {
    return kg_check(handle, clGetDeviceInfo(handle->device, what, bytes, answer, NULL), "describing the device");
}

static inline bool kg_connect(kg_handle* handle) {
    char extensions[16384];
    size_t group = 0, sides[16];
    cl_uint units = 0, lanes = 0;
    cl_device_type type = 0;
    cl_device_fp_config floats = 0;
    if (!kg_ask_device(handle, CL_DEVICE_NAME, sizeof handle->device_name, handle->device_name) ||
        !kg_ask_device(handle, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions) ||
        !kg_ask_device(handle, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group, &group) ||
        !kg_ask_device(handle, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sides, sides) ||
        !kg_ask_device(handle, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units) ||
        !kg_ask_device(handle, CL_DEVICE_TYPE, sizeof type, &type) ||
        !kg_ask_device(handle, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof lanes, &lanes) ||
        !kg_ask_device(handle, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats))
        return false;
    handle->group_limit = kg_power_within((int64_t)(group < sides[0] ? group : sides[0]));
    handle->device_threads = (int64_t)units * 2048;
    if (strstr(extensions, "cl_khr_fp64")) handle->features |= KG_F64;
    if (strstr(extensions, "cl_khr_int64_base_atomics")) handle->features |= KG_ATOMICS_64;
    handle->is_cpu = (type & CL_DEVICE_TYPE_CPU) && !(type & CL_DEVICE_TYPE_GPU) && (handle->features & KG_F64);
    const int vector_bytes = lanes >= 16 ? 64 : lanes >= 8 ? 32 : 16;
    char ptx[24] = "";
    cl_uint capability = 0;
    const cl_device_info capability_major = 0x4000; /* of cl_nv_device_attribute_query */
    if (strstr(extensions, "cl_nv_device_attribute_query") &&
        kg_ask_device(handle, capability_major, sizeof capability, &capability))
        snprintf(ptx, sizeof ptx, " -DKG_PTX=%u", capability);
    /* Oclgrind cannot run all that its own optimiser makes. */
    snprintf(handle->options, sizeof handle->options, "-cl-std=CL1.2 -w -DKG_REGISTER=%d%s%s%s", vector_bytes,
             strstr(handle->device_name, "Oclgrind") ? " -cl-opt-disable" : "",
             floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? " -cl-fp32-correctly-rounded-divide-sqrt" : "", ptx);
    cl_int status = CL_SUCCESS;
    handle->fault_words = clCreateBuffer(handle->cl, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof handle->fetched,
                                         handle->fetched, &status);
    return kg_check(handle, status, "allocating");
}

//: KG_CPU_PLANS
/* For tests: with 0 a CPU runs a GPU's plans, and with 2 its own even if they fail to build. */
#ifndef KG_CPU_PLANS
#define KG_CPU_PLANS 1
#endif

//: kg_is_cpu
static inline bool kg_is_cpu(const kg_handle* handle) { return KG_CPU_PLANS && handle->is_cpu; }

//: kg_fills_lines
/* A launcher does not know how wide the device's vectors are. */
#define kg_fills_lines() false

//: kg_enter kg_leave
static inline void kg_enter(kg_handle* handle) { handle->may_fault = false; }
static inline void kg_leave(kg_handle* handle) { (void)handle; }

//: kg_locate
static inline bool kg_locate(kg_handle* handle, kg_region* region, kg_opencl_buffer buffer) {
    size_t size = 0, origin = 0;
    cl_mem parent = NULL;
    void* host = NULL;
    if (!buffer.mem) return kg_fail(handle, KG_REFUSED, "%s is null", region->name);
    if (clGetMemObjectInfo(buffer.mem, CL_MEM_SIZE, sizeof size, &size, NULL) != CL_SUCCESS)
        return kg_fail(handle, KG_REFUSED, "%s is not a buffer", region->name);
    if (buffer.offset < 0 || buffer.offset > KG_LARGEST)
        return kg_fail(handle, KG_REFUSED, "the offset of %s is %lld", region->name, (long long)buffer.offset);
    const int64_t needed = (buffer.offset + region->span) * region->element_bytes;
    if ((uint64_t)needed > size)
        return kg_fail(handle, KG_REFUSED, "%s is too small: it has %zu bytes, and needs %lld", region->name, size,
                       (long long)needed);
    clGetMemObjectInfo(buffer.mem, CL_MEM_HOST_PTR, sizeof host, &host, NULL);
    clGetMemObjectInfo(buffer.mem, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, NULL);
    if (parent) clGetMemObjectInfo(buffer.mem, CL_MEM_OFFSET, sizeof origin, &origin, NULL);
    /* Buffers over the caller's own memory meet where that does. */
    region->owner = host ? NULL : parent ? parent : buffer.mem;
    region->start = (host ? (uintptr_t)host : origin) + (uint64_t)(buffer.offset * region->element_bytes);
    if ((region->start & (uint64_t)(region->element_bytes - 1)) == 0) return true;
    return kg_fail(handle, KG_REFUSED, "%s is not aligned to its elements", region->name);
}

//: kg_misalignment
/* A device aligns its own buffers, but may use the caller's memory where it lies. Bits that are 0 here are sure. */
static inline int32_t kg_misalignment(kg_opencl_buffer buffer, int64_t element, int bytes_each) {
    void* host = NULL;
    if (buffer.mem) clGetMemObjectInfo(buffer.mem, CL_MEM_HOST_PTR, sizeof host, &host, NULL);
    return (int32_t)((((uint64_t)buffer.offset + (uint64_t)element) * (uint64_t)bytes_each | (uintptr_t)host) & 15);
}

//: kg_reserve
static inline bool kg_reserve(kg_handle* handle, int64_t needed) {
    const size_t bytes = (size_t)needed;
    cl_int status = CL_SUCCESS;
    if (bytes <= handle->scratch_bytes) return true;
    if (handle->scratch_is_given)
        return kg_fail(handle, KG_REFUSED, "it needs %zu bytes of scratch, and was given %zu", bytes,
                       handle->scratch_bytes);
    cl_mem grown = clCreateBuffer(handle->cl, CL_MEM_READ_WRITE, bytes, NULL, &status);
    if (!kg_check(handle, status, "allocating scratch")) return false;
    /* OpenCL keeps the old buffer until the kernels that use it have ended. */
    if (handle->scratch) clReleaseMemObject(handle->scratch);
    handle->scratch = grown;
    handle->scratch_bytes = bytes;
    return true;
}

//: kg_scratch
static inline kg_opencl_buffer kg_scratch(kg_handle* handle, int64_t elements, int bytes_each) {
    const kg_opencl_buffer buffer = {handle->scratch, kg_take_scratch(handle, elements, bytes_each) / bytes_each};
    return buffer;
}

//: kg_table
static inline kg_opencl_buffer kg_table(kg_handle* handle, int slot, const void* values, size_t bytes) {
    cl_int status = CL_SUCCESS;
    if (!handle->tables[slot] && handle->context.phase != KG_MEASURE)
        handle->tables[slot] =
            clCreateBuffer(handle->cl, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes, (void*)values, &status);
    kg_check(handle, status, "allocating a table");
    const kg_opencl_buffer buffer = {handle->tables[slot], 0};
    return buffer;
}

//: kg_fault_word
static inline kg_opencl_buffer kg_fault_word(kg_handle* handle) {
    const kg_opencl_buffer buffer = {handle->fault_words, handle->context.kernel};
    handle->may_fault = true;
    return buffer;
}

//: kg_drop_event
static inline void kg_drop_event(cl_event* event) {
    if (*event) clReleaseEvent(*event);
    *event = NULL;
}

//: kg_has_ended
static inline bool kg_has_ended(cl_event event) {
    cl_int state = CL_QUEUED;
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return state <= CL_COMPLETE;
}

//: kg_side_queue
static inline cl_command_queue kg_side_queue(kg_handle* handle) {
    cl_int status = CL_SUCCESS;
    if (!handle->side_queue) handle->side_queue = clCreateCommandQueue(handle->cl, handle->device, 0, &status);
    kg_check(handle, status, "making a queue");
    return handle->side_queue;
}

//: kg_fetch_faults
/* Starts to copy and clear the fault words. */
static inline void kg_fetch_faults(kg_handle* handle, cl_command_queue queue) {
    static const uint32_t zeros[KG_KERNELS] = {0};
    if (!queue) return;
    cl_int status =
        clEnqueueReadBuffer(queue, handle->fault_words, CL_FALSE, 0, sizeof zeros, handle->fetched, 0, NULL, NULL);
    if (status == CL_SUCCESS)
        status =
            clEnqueueWriteBuffer(queue, handle->fault_words, CL_FALSE, 0, sizeof zeros, zeros, 0, NULL, &handle->fetch);
    if (kg_check(handle, status == CL_SUCCESS ? clFlush(queue) : status, "fetching faults"))
        kg_drop_event(&handle->last_launch);
}

//: kg_await_faults
static inline void kg_await_faults(kg_handle* handle) {
    if (handle->fetch && kg_check(handle, clWaitForEvents(1, &handle->fetch), "fetching faults"))
        for (int k = 0; k < KG_KERNELS; k++)
            if (handle->fetched[k] != 0) handle->context.faults[k] = handle->fetched[k];
    kg_drop_event(&handle->fetch);
}

//: kg_entry
/* A device function, and the pieces of its program. Each list ends with a null. */
typedef struct {
    const char* name;
    int slot, features;
    const char* const* const* pieces;
} kg_entry;

//: kg_build
static inline void kg_report_build(kg_handle* handle, cl_program program) {
    size_t bytes = 0;
    clGetProgramBuildInfo(program, handle->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char* log = (char*)calloc(bytes + 1, 1);
    if (log) clGetProgramBuildInfo(program, handle->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    kg_fail(handle, KG_DEVICE_ERROR, "the device could not build it:\n%s", log ? log : "");
    free(log);
}

static inline cl_program kg_load_program(kg_handle* handle, const kg_entry* entry) {
    cl_uint count = 0;
    for (const char* const* const* piece = entry->pieces; *piece; piece++)
        for (const char* const* line = *piece; *line; line++) count++;
    const char** lines = (const char**)calloc(count + 1, sizeof(const char*));
    cl_int status = CL_OUT_OF_HOST_MEMORY;
    count = 0;
    for (const char* const* const* piece = entry->pieces; lines && *piece; piece++)
        for (const char* const* line = *piece; *line; line++) lines[count++] = *line;
    cl_program program = lines ? clCreateProgramWithSource(handle->cl, count, lines, NULL, &status) : NULL;
    free((void*)lines);
    kg_check(handle, status, "loading the program");
    return program;
}

static inline bool kg_build(kg_handle* handle, const kg_entry* entry) {
    const int lacking = entry->features & ~handle->features;
    if (lacking)
        return kg_fail(handle, KG_UNSUPPORTED, "it needs %s, which %s lacks",
                       lacking & KG_F64 ? "f64" : "64-bit atomics", handle->device_name);
    cl_program program = kg_load_program(handle, entry);
    if (!program) return false;
    cl_int status = clBuildProgram(program, 1, &handle->device, handle->options, NULL, NULL);
    cl_kernel kernel = status == CL_SUCCESS ? clCreateKernel(program, entry->name, &status) : NULL;
    if (status == CL_BUILD_PROGRAM_FAILURE) {
        kg_report_build(handle, program);
        /* A CPU's plans need clang's vector extensions. Nothing has started, so the launch is planned again. */
        handle->context.retry = handle->is_cpu && KG_CPU_PLANS == 1;
        if (handle->context.retry) handle->is_cpu = false;
    }
    clReleaseProgram(program);
    if (!kg_check(handle, status, "building the program")) return false;
    handle->kernels[entry->slot] = kernel;
    handle->group_limits[entry->slot] = 1;
    clGetKernelWorkGroupInfo(kernel, handle->device, CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t),
                             &handle->group_limits[entry->slot], NULL);
    return true;
}

//: kg_prepare
/* Whether the entry is now to be given its arguments and started. */
static inline bool kg_prepare(kg_handle* handle, const kg_entry* entry, int64_t groups, int64_t threads) {
    if (groups < 1 || handle->context.status != KG_OK || handle->context.phase == KG_MEASURE) return false;
    if (!handle->kernels[entry->slot] && !kg_build(handle, entry)) return false;
    if ((size_t)threads > handle->group_limits[entry->slot]) {
        /* A kernel's own limit is known only once it is built. Nothing has started, so the launch is planned again. */
        handle->group_limit = kg_power_within((int64_t)handle->group_limits[entry->slot]);
        handle->context.retry = threads > 1;
        return kg_fail(handle, KG_UNSUPPORTED, "it is too large for %s", handle->device_name);
    }
    handle->kernel = handle->kernels[entry->slot];
    handle->argument = 0;
    handle->all_threads = (size_t)(groups * threads);
    handle->group_threads = (size_t)threads;
    return kg_is_running(handle);
}

//: kg_give
static inline void kg_give(kg_handle* handle, const void* value, size_t bytes) {
    kg_check(handle, clSetKernelArg(handle->kernel, handle->argument++, bytes, value), "passing an argument");
}

//: kg_give_TAG; TAG,TYPE=bool,uint8_t|i8,int8_t|i16,int16_t|i32,int32_t|i64,int64_t|u8,uint8_t|u16,uint16_t|
// u32,uint32_t|u64,uint64_t|f16,uint16_t|bf16,uint16_t|f32,float|f64,double
static inline void kg_give_TAG(kg_handle* handle, TYPE value) { kg_give(handle, &value, sizeof value); }

//: kg_give_buffer
static inline void kg_give_buffer(kg_handle* handle, kg_opencl_buffer buffer) {
    kg_give(handle, &buffer.mem, sizeof(cl_mem));
    kg_give(handle, &buffer.offset, sizeof buffer.offset);
}

//: kg_start
static inline void kg_start(kg_handle* handle) {
    cl_event event = NULL;
    if (!kg_is_running(handle)) return;
    const cl_int status = clEnqueueNDRangeKernel(handle->queue, handle->kernel, 1, NULL, &handle->all_threads,
                                                 &handle->group_threads, 0, NULL, handle->may_fault ? &event : NULL);
    if (!kg_check(handle, status, "the launch") || !event) return;
    kg_drop_event(&handle->last_launch);
    handle->last_launch = event;
}
