/* What kgenc calls in a library that it has built from a module, a shim and one target's driver. */
#ifndef KGENC_DRIVER_H
#define KGENC_DRIVER_H
#include <stddef.h>
#include <stdint.h>

typedef enum { KGENC_DONE, KGENC_REFUSED, KGENC_FAULT, KGENC_UNSUPPORTED, KGENC_FAILED } kgenc_outcome;

/* A buffer on the device, from an element on. */
typedef struct {
    void* memory;
    int64_t offset;
    int64_t element_bytes;
} kgenc_buffer;

/* A call that can fail gives null, or else the text of its error. */
typedef struct {
    /* Gives the device's name, or null past the last device. */
    const char* (*describe)(int device, int* is_gpu);
    const char* (*open)(int device);
    void (*close)(void);
    const char* (*allocate)(size_t bytes, void** memory);
    void (*release)(void* memory);
    const char* (*upload)(void* memory, const void* host, size_t bytes);
    const char* (*download)(void* host, void* memory, size_t bytes);
    /* Copies `count` times back to back, and waits. */
    const char* (*copy)(void* to, void* from, size_t bytes, int64_t count);
    /* Launches `count` times back to back, and waits. `fields` points at the value of each field of the kernel's
       interface; a null leaves what `_init` put there. */
    kgenc_outcome (*launch)(int kernel, void* const* fields, int64_t count, const char** error);
} kgenc_driver;

#endif
