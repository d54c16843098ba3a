/* TARGET, HEADER and DRIVER name a target, the module's header for it, and the runner's code for its memory. */
#include HEADER
#include "runner/support/driver.h"
#include DRIVER

#include <stdio.h>
#include <string.h>

#define JOIN(a, b, c) a##b##c
#define NAME(a, b, c) JOIN(a, b, c)
#define HANDLE(suffix) NAME(m_, TARGET, suffix)
#define KERNEL(kernel, suffix) NAME(m_##kernel##_, TARGET, suffix)
#define ARGS(kernel, ...) KERNEL(kernel, _args) args = KERNEL(kernel, _init)(__VA_ARGS__)
#define LAUNCH(kernel) KERNEL(kernel, )(handle, &args)
#define BIND(field, block, at, bytes)                                                                                  \
    do {                                                                                                               \
        const kgenc_buffer buffer = {block, at, bytes};                                                                \
        KGENC_BIND(args.field, &buffer);                                                                               \
    } while (0)

static HANDLE() * handle;

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(HANDLE(_error)(handle), words))

static void check(bool holds, const char* text, const char* file, int line) {
    if (holds) return;
    printf("%s:%d: %s does not hold; the last error is: %s\n", file, line, text, HANDLE(_error)(handle));
    exit(1);
}

/* On the first GPU, or else the first device. */
static void start(void) {
    int device = 0, is_gpu = 0;
    while (kgenc_describe(device, &is_gpu) && !is_gpu) device++;
    CHECK(!kgenc_connect(is_gpu ? device : 0));
    CHECK(HANDLE(_open)(&handle, kgenc_queue) == KG_OK);
}

static void stop(void) {
    HANDLE(_close)(handle);
    kgenc_disconnect();
}

/* 0, 1, 2 and so on. */
static void* counting(int count) {
    float values[256];
    void* memory = NULL;
    for (int k = 0; k < count; k++) values[k] = (float)k;
    CHECK(!kgenc_allocate(count * sizeof(float), &memory) && !kgenc_upload(memory, values, count * sizeof(float)));
    return memory;
}

static float element(void* memory, int at) {
    float values[256];
    CHECK(HANDLE(_finish)(handle) == KG_OK && !kgenc_download(values, memory, (at + 1) * sizeof(float)));
    return values[at];
}
