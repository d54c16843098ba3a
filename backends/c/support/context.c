/* What every target's launchers do around a kernel's own statements. A target's support defines:
     kg_handle                   the handle's struct, with a member `kg_context context`
     kg_enter, kg_leave          called around a launch
     kg_reserve(handle, bytes)   makes that much scratch ready, or fails
     kg_scratch(handle, elements, bytes_each)   a buffer at the offset that kg_take_scratch gives
     kg_locate(handle, region, buffer)          see regions.c; the one there serves pointers
     kg_fault_word(handle)       the buffer in which the current kernel records a fault
   The generated text has KG_KERNELS, kg_names_of_kernels, kg_fault_text and KG_MOST_STRIDES. */

//: kg_context KG_MEASURE KG_REHEARSE KG_RUN
/* A launch that has several steps is rehearsed first, so that a refusal changes nothing. */
typedef enum { KG_MEASURE, KG_REHEARSE, KG_RUN } kg_phase;

typedef struct {
    bool is_open;
    kg_status status; /* of the call in progress; after a failure the rest of it does nothing */
    bool retry;
    bool in_place; /* two of the launch's buffers are the same */
    kg_phase phase;
    int kernel; /* -1 outside a launch */
    int64_t scratch_used, scratch_needed;
    uint32_t host_fault, faults[KG_KERNELS]; /* codes that are still to be reported */
    char error[KG_ERROR_BYTES];
} kg_context;

//: KG_ERROR_BYTES
enum { KG_ERROR_BYTES = 4096 };

//: kg_fail
static inline bool kg_fail(kg_handle* handle, kg_status status, const char* format, ...) {
    kg_context* context = &handle->context;
    if (context->status != KG_OK) return false;
    context->status = status;
    int used = 0;
    if (context->kernel >= 0) used = snprintf(context->error, 256, "%.200s: ", kg_names_of_kernels[context->kernel]);
    va_list values;
    va_start(values, format);
    vsnprintf(context->error + used, sizeof context->error - (size_t)used, format, values);
    va_end(values);
    return false;
}

//: kg_refuse
static inline bool kg_refuse(kg_handle* handle, const char* reason) {
    return kg_fail(handle, KG_REFUSED, "%s", reason);
}

//: kg_begin
/* Starts any call. False if the handle cannot serve it. */
static inline bool kg_begin(kg_handle* handle, int kernel) {
    if (!handle || !handle->context.is_open) return false;
    handle->context.status = KG_OK;
    handle->context.kernel = kernel;
    return true;
}

//: kg_error_text
static inline const char* kg_error_text(const kg_handle* handle) {
    return handle ? handle->context.error : "there is no handle";
}

//: kg_report_faults
static inline kg_status kg_report_faults(kg_handle* handle) {
    kg_context* context = &handle->context;
    if (context->status != KG_OK) return context->status;
    for (context->kernel = 0; context->kernel < KG_KERNELS; context->kernel++) {
        const uint32_t code = context->faults[context->kernel];
        if (code != 0) kg_fail(handle, KG_FAULT, "%s", kg_fault_text(code));
        context->faults[context->kernel] = 0;
    }
    return context->status;
}

//: kg_check_size
static inline bool kg_check_size(kg_handle* handle, const char* name, int64_t size) {
    if (size >= 0 && size <= KG_LARGEST) return true;
    return kg_fail(handle, KG_REFUSED, "%s is %lld, which is %s", name, (long long)size,
                   size < 0 ? "negative" : "too large");
}

//: kg_take_scratch
/* Gives the offset in bytes of a new temporary buffer. */
static inline int64_t kg_take_scratch(kg_handle* handle, int64_t elements, int bytes_each) {
    kg_context* context = &handle->context;
    const int64_t offset = context->scratch_used;
    if (elements > KG_LARGEST || offset > KG_LARGEST)
        kg_refuse(handle, "its temporary buffers are too large");
    else
        context->scratch_used += (elements * bytes_each + KG_SCRATCH_ALIGNMENT - 1) & -KG_SCRATCH_ALIGNMENT;
    if (context->scratch_used > context->scratch_needed) context->scratch_needed = context->scratch_used;
    return offset;
}

//: KG_SCRATCH_ALIGNMENT
enum { KG_SCRATCH_ALIGNMENT = 256 };

//: kg_free_scratch
static inline void kg_free_scratch(kg_handle* handle, int64_t mark) { handle->context.scratch_used = mark; }

//: kg_is_running
/* Whether work is to be started now. */
static inline bool kg_is_running(const kg_handle* handle) {
    return handle->context.status == KG_OK && handle->context.phase == KG_RUN;
}

//: kg_pass kg_runner
typedef void (*kg_runner)(kg_handle* handle, const void* args);

static inline bool kg_pass(kg_handle* handle, kg_phase phase, kg_runner run, const void* args) {
    kg_context* context = &handle->context;
    context->phase = phase;
    context->scratch_used = context->scratch_needed = 0;
    context->host_fault = 0;
    if (!args) return kg_refuse(handle, "the arguments are null");
    if (context->status == KG_OK) run(handle, args);
    return context->status == KG_OK;
}

//: kg_call
static inline kg_status kg_call(kg_handle* handle, int kernel, kg_runner run, const void* args, bool rehearse) {
    if (!kg_begin(handle, kernel)) return KG_REFUSED;
    kg_context* context = &handle->context;
    do {
        context->status = KG_OK;
        context->retry = false;
        kg_enter(handle);
        if (rehearse && kg_pass(handle, KG_REHEARSE, run, args)) kg_reserve(handle, context->scratch_needed);
        if (kg_pass(handle, KG_RUN, run, args) && context->host_fault != 0)
            context->faults[kernel] = context->host_fault;
        kg_leave(handle);
    } while (context->retry);
    return context->status;
}

//: kg_measure
static inline size_t kg_measure(kg_handle* handle, int kernel, kg_runner run, const void* args) {
    if (!kg_begin(handle, kernel) || !kg_pass(handle, KG_MEASURE, run, args)) return 0;
    return (size_t)handle->context.scratch_needed;
}

//: kg_misalignment
static inline int32_t kg_misalignment(const void* place) { return (int32_t)((uintptr_t)place & 15); }

//: kg_bits_TAG; TAG,REAL,BITS=f32,float,uint32_t|f64,double,uint64_t
static inline BITS kg_bits_TAG(REAL x) {
    BITS bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

//: kg_from_bits_TAG; TAG,REAL,BITS=f32,float,uint32_t|f64,double,uint64_t
static inline REAL kg_from_bits_TAG(BITS bits) {
    REAL x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

//: kg_NAME_TAG; TAG,REAL=f32,float|f64,double; NAME,SIGN=add,+|subtract,-|multiply,*
/* Through memory, so that it cannot fuse with another operation. */
static inline REAL kg_NAME_TAG(REAL a, REAL b) {
    volatile REAL result = a SIGN b;
    return result;
}
