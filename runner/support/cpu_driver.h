/* The CPU's part of a driver; see session.h. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define KGENC_BIND(field, buffer)                                                                                      \
    ((field) = (void*)((char*)(buffer)->memory + (buffer)->offset * (buffer)->element_bytes))

/* All threads. */
static const int kgenc_queue = 0;

static const char* kgenc_describe(int device, int* is_gpu) {
    static char name[256] = "CPU";
    char line[256];
    if (device > 0) return NULL;
    *is_gpu = 0;
    FILE* facts = fopen("/proc/cpuinfo", "r");
    while (facts && fgets(line, sizeof line, facts) && sscanf(line, "model name : %255[^\n]", name) != 1) continue;
    if (facts) fclose(facts);
    return name;
}

static const char* kgenc_connect(int device) {
    (void)device;
    return NULL;
}

static void kgenc_disconnect(void) {}

/* Large buffers ask for huge pages, as NumPy's do. Each ends where its allocation does, for a sanitizer's sake. */
static const char* kgenc_allocate(size_t bytes, void** memory) {
    const size_t huge_page = 2 << 20;
    const bool is_large = bytes >= 2 * huge_page;
    if (posix_memalign(memory, is_large ? 4096 : 64, bytes) != 0) return "there is not enough memory";
    if (is_large) madvise(*memory, bytes, MADV_HUGEPAGE);
    return NULL;
}

static void kgenc_release(void* memory) { free(memory); }

static const char* kgenc_upload(void* memory, const void* host, size_t bytes) {
    memcpy(memory, host, bytes);
    return NULL;
}

static const char* kgenc_download(void* host, void* memory, size_t bytes) { return kgenc_upload(host, memory, bytes); }

#ifdef _OPENMP
#include <omp.h>
#endif

/* Each thread copies its share. */
static const char* kgenc_copy(void* to, void* from, size_t bytes, int64_t count) {
    while (count-- > 0) {
#ifdef _OPENMP
#pragma omp parallel if (bytes > 1 << 18)
        {
            const size_t threads = (size_t)omp_get_num_threads(), thread = (size_t)omp_get_thread_num();
            const size_t begin = bytes * thread / threads, end = bytes * (thread + 1) / threads;
            memcpy((char*)to + begin, (char*)from + begin, end - begin);
        }
#else
        memcpy(to, from, bytes);
#endif
        __asm__ volatile("" ::: "memory"); /* or the copies could be made one */
    }
    return NULL;
}
