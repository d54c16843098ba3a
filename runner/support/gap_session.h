/* A firmware that does what kgenc asks of it; see gap_messages.h. The shim includes it after the module's header. */
#include "gap_team.h"
#include "runner/support/gap_messages.h"

#include <string.h>
#include <unistd.h>
#ifdef __riscv
#include <semihost.h>
#define KGENC_INPUT sys_semihost_open(":tt", SH_OPEN_R)
#define KGENC_OUTPUT sys_semihost_open(":tt", SH_OPEN_W)
#else
#define KGENC_INPUT STDIN_FILENO
#define KGENC_OUTPUT STDOUT_FILENO
#endif

/* A buffer arrives as its address. */
#define KGENC_BIND(field, buffer) ((field) = (void*)(uintptr_t) * (const uint64_t*)(const void*)(buffer))

static KGENC_HANDLE() kgenc_state, * const kgenc_handle = &kgenc_state;
static struct pi_cluster_conf kgenc_conf;
static struct pi_device kgenc_cluster;
static uint32_t kgenc_master_stack;
static kgenc_reply kgenc_answer;

/* Defined by the shim. */
static kg_status kgenc_enqueue(int kernel, void* const* fields, int64_t count);

static void kgenc_transfer(int channel, bool receives, void* data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        char* at = (char*)data + done;
        const ssize_t part = receives ? read(channel, at, bytes - done) : write(channel, at, bytes - done);
        if (part <= 0) _Exit(0);
        done += (size_t)part;
    }
}

static void kgenc_fail(kgenc_outcome outcome, const char* error) {
    kgenc_answer.outcome = outcome;
    strncpy(kgenc_answer.error, error, sizeof kgenc_answer.error - 1);
}

static void* kgenc_allocate(uint64_t bytes) {
    void* memory = bytes <= SIZE_MAX ? malloc((size_t)bytes) : NULL;
    if (!memory) kgenc_fail(KGENC_FAILED, "there is not enough memory");
    return memory;
}

static void kgenc_open(int64_t l1_bytes, uint32_t own_stack) {
    kgenc_master_stack = KGENC_HANDLE(_master_stack) + own_stack + 128;
    const int64_t room =
        (int64_t)GAP_STAND_IN_L1 - kgenc_master_stack - GAP_STAND_IN_WORKER_STACKS * KGENC_HANDLE(_worker_stack);
    if (l1_bytes > room) l1_bytes = room;
    if (l1_bytes < KGENC_HANDLE(_least_l1)) l1_bytes = KGENC_HANDLE(_least_l1);
    pi_cluster_conf_init(&kgenc_conf);
#ifdef __GAP9__
    kgenc_conf.cc_stack_size = kgenc_master_stack;
#endif
    pi_open_from_conf(&kgenc_cluster, &kgenc_conf);
    pi_cluster_open(&kgenc_cluster);
    void* l1 = pi_cl_l1_malloc(&kgenc_cluster, (uint32_t)l1_bytes);
    if (KGENC_HANDLE(_open)(kgenc_handle, l1, (size_t)l1_bytes) != KG_OK)
        kgenc_fail(KGENC_FAILED, KGENC_HANDLE(_error)(kgenc_handle));
}

typedef struct {
    int kernel;
    void** fields;
    kg_status status;
} kgenc_job;

static void kgenc_task(void* given) {
    kgenc_job* job = (kgenc_job*)given;
    job->status = kgenc_enqueue(job->kernel, job->fields, 1);
    if (job->status == KG_OK) job->status = KGENC_HANDLE(_finish)(kgenc_handle);
}

/* It first tries with no scratch, so that temps in L1 are tested too. */
static void kgenc_run(kgenc_job* job) {
    struct pi_cluster_task task;
    pi_cluster_task(&task, kgenc_task, job);
    task.slave_stack_size = KGENC_HANDLE(_worker_stack);
#ifndef __GAP9__
    task.stack_size = kgenc_master_stack;
#endif
    job->status = KG_NO_MEMORY;
    for (uint64_t bytes = 0; job->status == KG_NO_MEMORY; bytes = bytes == 0 ? 4096 : 2 * bytes) {
        void* scratch = bytes == 0 ? NULL : kgenc_allocate(bytes);
        if (bytes != 0 && !scratch) return;
        KGENC_HANDLE(_set_scratch)(kgenc_handle, scratch, (size_t)bytes);
        gap_stand_in_require(pi_cluster_send_task_to_cl(&kgenc_cluster, &task) == 0, "L1 has no room for the stacks");
        free(scratch);
    }
    if (job->status != KG_OK)
        kgenc_fail(job->status == KG_REFUSED ? KGENC_REFUSED
                   : job->status == KG_FAULT ? KGENC_FAULT
                                             : KGENC_FAILED,
                   KGENC_HANDLE(_error)(kgenc_handle));
}

static void kgenc_launch(int input, int kernel, size_t bytes) {
    uint64_t* words = (uint64_t*)malloc(bytes + 8);
    kgenc_job job = {kernel, (void**)malloc(bytes + 8), KG_OK};
    gap_stand_in_require(words && job.fields, "there is not enough memory");
    kgenc_transfer(input, true, words, bytes);
    for (size_t at = 0, field = 0; at < bytes / 8; at += 1 + (size_t)(words[at] + 7) / 8)
        job.fields[field++] = words[at] == 0 ? NULL : &words[at + 1];
    memset(&gap_stand_in_counts, 0, sizeof gap_stand_in_counts);
    kgenc_run(&job);
    kgenc_answer.bytes_in = gap_stand_in_counts.bytes_in;
    kgenc_answer.bytes_out = gap_stand_in_counts.bytes_out;
    kgenc_answer.copies = gap_stand_in_counts.copies;
    kgenc_answer.forks = gap_stand_in_counts.forks;
    kgenc_answer.instructions = gap_stand_in_counts.instructions;
    kgenc_answer.longest_path = gap_stand_in_counts.longest_path;
    kgenc_answer.master_instructions = gap_stand_in_counts.master_instructions;
    free(job.fields);
    free(words);
}

/* A sanitizer's report ends the program, so that kgenc shows it. */
const char* __tsan_default_options(void) { return "halt_on_error=1"; }
const char* __ubsan_default_options(void) { return "halt_on_error=1"; }

int main(void) {
    const int input = KGENC_INPUT, output = KGENC_OUTPUT;
    for (;;) {
        kgenc_request request;
        kgenc_transfer(input, true, &request, sizeof request);
        memset(&kgenc_answer, 0, sizeof kgenc_answer);
        void* memory = (void*)(uintptr_t)request.subject;
        const size_t bytes = (size_t)request.bytes;
        if (request.action == KGENC_OPEN) kgenc_open((int64_t)request.subject, (uint32_t)bytes);
        if (request.action == KGENC_ALLOCATE) kgenc_answer.value = (uintptr_t)kgenc_allocate(request.bytes);
        if (request.action == KGENC_RELEASE) free(memory);
        if (request.action == KGENC_UPLOAD) kgenc_transfer(input, true, memory, bytes);
        if (request.action == KGENC_LAUNCH) kgenc_launch(input, (int)request.subject, bytes);
        kgenc_transfer(output, false, &kgenc_answer, sizeof kgenc_answer);
        if (request.action == KGENC_DOWNLOAD) kgenc_transfer(output, false, memory, bytes);
    }
}
