/* The handle, and what backends/c/support/context.c asks of a target. */

//: KG_LARGEST
/* No size, stride or buffer has more elements, so that offsets fit in 32 bits. */
#define KG_LARGEST ((int64_t)1 << 28)

//: KG_ERROR_BYTES
enum { KG_ERROR_BYTES = 256 };

//: KG_SCRATCH_ALIGNMENT
enum { KG_SCRATCH_ALIGNMENT = 8 };

//: kg_block kg_aligned_block
typedef struct {
    char* start;
    size_t bytes;
} kg_block;

static inline kg_block kg_aligned_block(void* memory, size_t bytes) {
    const size_t skipped = (size_t)(0 - (uintptr_t)memory) % 8;
    kg_block block = {NULL, 0};
    if (bytes > skipped) {
        block.start = (char*)memory + skipped;
        block.bytes = (bytes - skipped) / 8 * 8;
    }
    return block;
}

//: kg_handle kg_state
typedef struct {
    kg_context context;
    kg_block l1, scratch;
    char* temps;     /* the scratch, or else the end of L1 */
    size_t l1_taken; /* by temps */
    struct kg_tiling* tiling;
} kg_handle;

static inline kg_handle* kg_state(MODULE* handle) { return (kg_handle*)(void*)handle; }

//: kg_fail
static inline char* kg_put_text(char* at, const char* end, const char* text) {
    while (*text && at < end) *at++ = *text++;
    return at;
}

static inline char* kg_put_number(char* at, const char* end, long long value) {
    char digits[21], *first = digits + sizeof digits;
    unsigned long long rest = value < 0 ? 0 - (unsigned long long)value : (unsigned long long)value;
    *--first = 0;
    do *--first = (char)('0' + rest % 10);
    while ((rest /= 10) != 0);
    if (value < 0) *--first = '-';
    return kg_put_text(at, end, first);
}

/* It knows %s, %d and %lld: the C library's own formatting needs more stack than a core has. */
static bool kg_fail(kg_handle* handle, kg_status status, const char* format, ...) {
    kg_context* context = &handle->context;
    if (context->status != KG_OK) return false;
    context->status = status;
    char *at = context->error, *end = at + sizeof context->error - 1;
    if (context->kernel >= 0) at = kg_put_text(kg_put_text(at, end, kg_names_of_kernels[context->kernel]), end, ": ");
    va_list values;
    va_start(values, format);
    for (; *format && at < end; format++) {
        if (*format != '%') {
            *at++ = *format;
        } else if (*++format == 's') {
            at = kg_put_text(at, end, va_arg(values, const char*));
        } else if (*format == 'd') {
            at = kg_put_number(at, end, va_arg(values, int));
        } else {
            at = kg_put_number(at, end, va_arg(values, long long));
            format += 2;
        }
    }
    va_end(values);
    *at = 0;
    return false;
}

//: kg_enter
static inline void kg_enter(kg_handle* handle) { handle->l1_taken = 0; }

//: kg_leave
static inline void kg_leave(kg_handle* handle) { (void)handle; }

//: kg_reserve
static inline void kg_reserve(kg_handle* handle, int64_t bytes) {
    if ((uint64_t)bytes <= handle->scratch.bytes) {
        handle->temps = handle->scratch.start;
    } else if ((uint64_t)bytes + MODULE_least_l1 <= handle->l1.bytes) {
        handle->l1_taken = (size_t)bytes;
        handle->temps = handle->l1.start + handle->l1.bytes - bytes;
    } else {
        kg_fail(handle, KG_NO_MEMORY, "it needs %lld bytes of scratch, aligned to 8; see MODULE_set_scratch",
                (long long)bytes);
    }
}

//: kg_scratch
static inline void* kg_scratch(kg_handle* handle, int64_t elements, int bytes_each) {
    const int64_t offset = kg_take_scratch(handle, elements, bytes_each);
    return kg_is_running(handle) && handle->temps ? handle->temps + offset : NULL;
}

//: kg_fault_word
static inline uint32_t* kg_fault_word(kg_handle* handle) { return &handle->context.faults[handle->context.kernel]; }

//: kg_in_l1
static inline void* kg_in_l1(kg_handle* handle, size_t offset) { return handle->l1.start + offset; }

//: KG_FORK
/* A build for the chip uses the first, and the vendor's emulation the second. */
#define KG_FORK(kernel, args)                                                                                          \
    do {                                                                                                               \
        AT_FORK(gap_ncore(), (void (*)(void*))kernel, (void*)(args));                                                  \
        __CALL(kernel, args);                                                                                          \
    } while (0)
