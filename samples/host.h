/* For the samples' host programs. */
#ifndef SAMPLES_HOST_H
#define SAMPLES_HOST_H
#include <stdio.h>
#include <stdlib.h>

/* Every generated call that can fail gives a status, and the module's handle then has the reason. */
#define TRY(module, call)                                                                                              \
    do {                                                                                                               \
        if ((call) != KG_OK) {                                                                                         \
            fprintf(stderr, "%s\n", (module) ? module##_cpu_error(module) : "out of memory");                          \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

/* Memory that starts on a cache line. Include a generated header first. */
static inline void* allocate(size_t bytes) {
    void* memory = kg_aligned_alloc(64, bytes);
    if (memory) return memory;
    fputs("out of memory\n", stderr);
    exit(1);
}

#endif
