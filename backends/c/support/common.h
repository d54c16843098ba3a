#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifndef KG_COMMON
#define KG_COMMON

typedef enum {
    KG_OK = 0,
    KG_REFUSED = 1,     /* the arguments are wrong; nothing was changed */
    KG_FAULT = 2,       /* a kernel met a bad index or divided by zero */
    KG_UNSUPPORTED = 3, /* the device lacks what the kernel needs */
    KG_NO_MEMORY = 4,
    KG_DEVICE_ERROR = 5
} kg_status;

/* The stride of an input that is the same all along an axis. */
#define KG_BROADCAST INT64_MIN
/* A stride that the launcher works out, for no padding. */
#define KG_DENSE (INT64_MIN + 1)

/* Host memory at a multiple of `alignment`, which is a power of two; null if there is none. */
static inline void* kg_aligned_alloc(size_t alignment, size_t bytes) {
    const size_t step = alignment < sizeof(void*) ? sizeof(void*) : alignment;
    if ((alignment & (alignment - 1)) != 0 || bytes > SIZE_MAX - step - sizeof(void*)) return NULL;
    char* block = (char*)malloc(bytes + step + sizeof(void*));
    if (!block) return NULL;
    void** memory = (void**)(void*)(block + sizeof(void*) + (step - ((uintptr_t)block + sizeof(void*)) % step));
    memory[-1] = block;
    return memory;
}

static inline void kg_aligned_free(void* memory) {
    if (memory) free(((void**)memory)[-1]);
}

#endif
