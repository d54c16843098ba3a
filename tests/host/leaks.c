/* Opens, launches and closes again and again. A driver keeps memory of its own, so SOURCE, the launcher, is compiled in
   here and what it takes and gives back is counted. */
#include HEADER

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long held;

#define TAKES(count, call) (held += (count), call)
#define calloc(...) TAKES(1, calloc(__VA_ARGS__))
#define free(memory) TAKES(-!!(memory), free(memory))

#define clCreateBuffer(...) TAKES(1, clCreateBuffer(__VA_ARGS__))
#define clRetainMemObject(...) TAKES(1, clRetainMemObject(__VA_ARGS__))
#define clReleaseMemObject(...) TAKES(-1, clReleaseMemObject(__VA_ARGS__))
#define clCreateCommandQueue(...) TAKES(1, clCreateCommandQueue(__VA_ARGS__))
#define clRetainCommandQueue(...) TAKES(1, clRetainCommandQueue(__VA_ARGS__))
#define clReleaseCommandQueue(...) TAKES(-1, clReleaseCommandQueue(__VA_ARGS__))
#define clCreateProgramWithSource(...) TAKES(1, clCreateProgramWithSource(__VA_ARGS__))
#define clReleaseProgram(...) TAKES(-1, clReleaseProgram(__VA_ARGS__))
#define clCreateKernel(...) TAKES(1, clCreateKernel(__VA_ARGS__))
#define clReleaseKernel(...) TAKES(-1, clReleaseKernel(__VA_ARGS__))
#define GIVES_EVENT(call, a, b, c, d, e, f, g, h, event) TAKES((event) != NULL, call(a, b, c, d, e, f, g, h, event))
#define clEnqueueNDRangeKernel(...) GIVES_EVENT(clEnqueueNDRangeKernel, __VA_ARGS__)
#define clEnqueueWriteBuffer(...) GIVES_EVENT(clEnqueueWriteBuffer, __VA_ARGS__)
#define clReleaseEvent(...) TAKES(-1, clReleaseEvent(__VA_ARGS__))

#define cudaMalloc(...) TAKES(1, cudaMalloc(__VA_ARGS__))
#define cudaFree(...) TAKES(-1, cudaFree(__VA_ARGS__))
#define cudaHostAlloc(...) TAKES(1, cudaHostAlloc(__VA_ARGS__))
#define cudaFreeHost(...) TAKES(-1, cudaFreeHost(__VA_ARGS__))
#define cudaEventCreateWithFlags(...) TAKES(1, cudaEventCreateWithFlags(__VA_ARGS__))
#define cudaEventDestroy(...) TAKES(-1, cudaEventDestroy(__VA_ARGS__))

#include SOURCE

#undef TAKES
#define TAKES(count, call) call
#include "harness.h"

static void grows_its_scratch(void* x) {
    ARGS(reverse, 2);
    BIND(x, x, 0, 4);
    CHECK(LAUNCH(reverse) == KG_OK);
    args.n = 256;
    CHECK(LAUNCH(reverse) == KG_OK);
}

/* The last fault is never asked for. */
static void faults(void* x, void* y) {
    ARGS(gather, 4, 8);
    BIND(x, x, 0, 4);
    BIND(at, x, 4, 4);
    BIND(y, y, 0, 4);
    float waited = 0;
    CHECK(LAUNCH(gather) == KG_OK && !kgenc_download(&waited, y, sizeof waited));
    CHECK(HANDLE(_poll)(handle) == KG_FAULT && LAUNCH(gather) == KG_OK);
}

static void reads_a_table(void* x, void* y) {
    ARGS(look_up, 8);
    BIND(x, x, 0, 1);
    BIND(y, y, 0, 4);
    CHECK(LAUNCH(look_up) == KG_OK);
}

/* Takes the number of cycles. */
int main(int count, char** words) {
    start();
    void *x = counting(256), *y = counting(8);
    for (int cycle = 0; cycle < atoi(words[count - 1]); cycle++) {
        if (cycle % 3 == 0) grows_its_scratch(x);
        if (cycle % 3 == 1) faults(x, y);
        if (cycle % 3 == 2) reads_a_table(x, y);
        CHECK(held > 0);
        HANDLE(_close)(handle);
        handle = NULL;
        CHECK(held == 0 && HANDLE(_open)(&handle, kgenc_queue) == KG_OK);
    }
    CHECK(HANDLE(_finish)(handle) == KG_OK);
    kgenc_release(x), kgenc_release(y);
    stop();
    puts("passed");
}
