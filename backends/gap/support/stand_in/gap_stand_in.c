/* The stand-in's cluster, memories and DMA. */
#include "gap_team.h"

#include <string.h>

enum { MOST_BLOCKS = 64, DMA_COUNTERS = 16, DMA_MOST = 32767, POISON = 0xa5 };
enum { DEFAULT_MASTER_STACK = 2048, DEFAULT_WORKER_STACK = 1024 };

gap_stand_in_tally gap_stand_in_counts;

static struct {
    int is_open, has_task, is_forked, team;
    uint32_t master_stack, l1_used, resumed;
} cluster;

/* Each is a heap block of its own, so that a memory checker sees an access beyond it. */
static struct block {
    char* start;
    uint32_t size;
} blocks[MOST_BLOCKS];

static struct copy {
    const pi_cl_dma_cmd_t* cmd; /* null while the counter is free */
    char *ext, *loc;
    uint32_t size, stride, length;
    pi_cl_dma_dir_e dir;
    char seen[DMA_MOST]; /* the L1 side when the copy started */
} copies[DMA_COUNTERS];

void gap_stand_in_require(int holds, const char* rule) {
    if (holds) return;
    fputs("GAP stand-in: ", stderr);
    fputs(rule, stderr);
    fputs("\n", stderr);
    _Exit(70);
}

static void pause_count(void) {
    if (!cluster.is_forked) gap_stand_in_counts.master_instructions += gap_team_clock() - cluster.resumed;
}

static void resume_count(void) { cluster.resumed = gap_team_clock(); }

static void run_task(void* task) {
    resume_count();
    ((struct pi_cluster_task*)task)->entry(((struct pi_cluster_task*)task)->arg);
    pause_count();
}

void pi_cluster_conf_init(struct pi_cluster_conf* conf) { memset(conf, 0, sizeof *conf); }

void pi_open_from_conf(struct pi_device* device, void* conf) { device->config = conf; }

int pi_cluster_open(struct pi_device* device) {
    const struct pi_cluster_conf* conf = (const struct pi_cluster_conf*)device->config;
    if (cluster.is_open || conf->id != 0) return -1;
#ifdef __GAP9__
    cluster.master_stack = conf->cc_stack_size;
#endif
    cluster.is_open = 1;
    cluster.team = GAP_STAND_IN_CORES;
    return 0;
}

int pi_cluster_close(struct pi_device* device) {
    gap_stand_in_require(cluster.is_open && !cluster.has_task, "the cluster is closed while it is not open and idle");
    for (struct block* block = blocks; block < blocks + MOST_BLOCKS; block++)
        if (block->start) pi_cl_l1_free(device, block->start, (int)block->size);
    cluster.is_open = 0;
    return 0;
}

struct pi_cluster_task* pi_cluster_task(struct pi_cluster_task* task, void (*entry)(void*), void* arg) {
    memset(task, 0, sizeof *task);
    task->entry = entry;
    task->arg = arg;
    return task;
}

int pi_cluster_send_task_to_cl(struct pi_device* device, struct pi_cluster_task* task) {
    (void)device;
    gap_stand_in_require(cluster.is_open && !cluster.has_task, "a task is sent to a cluster that is not open and idle");
#ifndef __GAP9__
    cluster.master_stack = task->stack_size;
#endif
    const uint32_t master = cluster.master_stack != 0 ? cluster.master_stack : DEFAULT_MASTER_STACK;
    const uint32_t worker = task->slave_stack_size != 0 ? task->slave_stack_size : DEFAULT_WORKER_STACK;
    const uint64_t stacks = master + (uint64_t)GAP_STAND_IN_WORKER_STACKS * worker;
    if (cluster.l1_used + stacks > GAP_STAND_IN_L1) return -1;
    cluster.l1_used += (uint32_t)stacks;
    cluster.has_task = 1;
    gap_team_run_task(run_task, task, master, worker);
    for (int k = 0; k < DMA_COUNTERS; k++) gap_stand_in_require(!copies[k].cmd, "a copy is never waited for");
    cluster.has_task = 0;
    cluster.l1_used -= (uint32_t)stacks;
    return 0;
}

/* A chip aligns a block to 4 bytes, so none here is aligned to 8. */
void* pi_cl_l1_malloc(struct pi_device* device, uint32_t size) {
    (void)device;
    gap_stand_in_require(cluster.is_open, "L1 is allocated while the cluster is closed");
    struct block* block = blocks;
    while (block < blocks + MOST_BLOCKS && block->start) block++;
    if (block == blocks + MOST_BLOCKS || size > GAP_STAND_IN_L1 - cluster.l1_used) return NULL;
    char* memory = (char*)malloc(size + 4);
    if (!memory) return NULL;
    block->start = (char*)memset(memory + 4, POISON, size);
    block->size = size;
    cluster.l1_used += size;
    return block->start;
}

void pi_cl_l1_free(struct pi_device* device, void* chunk, int size) {
    (void)device;
    struct block* block = blocks;
    while (block < blocks + MOST_BLOCKS && block->start != chunk) block++;
    gap_stand_in_require(chunk && block < blocks + MOST_BLOCKS && block->size == (uint32_t)size,
                         "L1 is freed with an address or a size that was not allocated");
    cluster.l1_used -= block->size;
    free(block->start - 4);
    block->start = NULL;
}

void* pi_l2_malloc(int size) { return size < 0 ? NULL : malloc((size_t)size); }

void pi_l2_free(void* chunk, int size) {
    (void)size;
    free(chunk);
}

void pi_cl_team_fork(int cores, void (*entry)(void*), void* arg) {
    gap_stand_in_require(cluster.has_task && !cluster.is_forked, "only the master of a cluster's task can fork");
    gap_stand_in_require(cores >= 0 && cores <= GAP_STAND_IN_CORES, "a team has at most 8 cores");
    if (cores != 0) cluster.team = cores;
    pause_count();
    cluster.is_forked = 1;
    gap_stand_in_counts.forks++;
    gap_team_fork(cluster.team, entry, arg);
    cluster.is_forked = 0;
    resume_count();
}

int pi_cl_team_nb_cores(void) { return cluster.team; }

static int is_in_l1(uintptr_t address, uint32_t size) {
    for (const struct block* block = blocks; block < blocks + MOST_BLOCKS; block++)
        if (block->start && size <= block->size && address - (uintptr_t)block->start <= block->size - size) return 1;
    return 0;
}

static struct copy* copy_of(const pi_cl_dma_cmd_t* cmd) {
    for (int k = 0; k < DMA_COUNTERS; k++)
        if (copies[k].cmd == cmd) return &copies[k];
    return NULL;
}

void pi_cl_dma_cmd_2d(uintptr_t ext, uintptr_t loc, uint32_t size, uint32_t stride, uint32_t length,
                      pi_cl_dma_dir_e dir, pi_cl_dma_cmd_t* cmd) {
    pause_count();
    gap_stand_in_require(cluster.has_task && pi_core_id() == 0, "only the master of a cluster's task starts copies");
    gap_stand_in_require(size > 0 && size <= DMA_MOST && stride <= DMA_MOST && length > 0 && length <= DMA_MOST,
                         "a copy's size, stride and length must be at most 32767, and not 0");
    gap_stand_in_require(size % length == 0 && stride >= length, "a copy must be of whole rows that do not overlap");
    gap_stand_in_require(is_in_l1(loc, size), "the L1 side of a copy is not inside one block of L1");
    gap_stand_in_require(ext != 0 && !is_in_l1(ext, 1), "the L2 side of a copy is not in L2");
    gap_stand_in_require(cmd && !copy_of(cmd), "a copy's command is used again before it is waited for");
    struct copy* copy = copy_of(NULL);
    gap_stand_in_require(copy != NULL, "more than 16 copies are in flight");
    copy->cmd = cmd;
    copy->ext = (char*)ext;
    copy->loc = (char*)loc;
    copy->size = size;
    copy->stride = stride;
    copy->length = length;
    copy->dir = dir;
    if (dir == PI_CL_DMA_DIR_EXT2LOC) memset(copy->loc, POISON, size);
    memcpy(copy->seen, copy->loc, size);
    *(dir == PI_CL_DMA_DIR_EXT2LOC ? &gap_stand_in_counts.bytes_in : &gap_stand_in_counts.bytes_out) += size;
    gap_stand_in_counts.copies++;
    resume_count();
}

void pi_cl_dma_cmd(uintptr_t ext, uintptr_t loc, uint32_t size, pi_cl_dma_dir_e dir, pi_cl_dma_cmd_t* cmd) {
    pi_cl_dma_cmd_2d(ext, loc, size, size, size, dir, cmd);
}

void pi_cl_dma_cmd_wait(pi_cl_dma_cmd_t* cmd) {
    pause_count();
    struct copy* copy = cmd ? copy_of(cmd) : NULL;
    gap_stand_in_require(copy != NULL, "a copy is waited for that is not in flight");
    gap_stand_in_require(memcmp(copy->seen, copy->loc, copy->size) == 0, "L1 is written while a copy uses it");
    for (size_t row = 0; row < copy->size / copy->length; row++) {
        char *ext = copy->ext + row * copy->stride, *loc = copy->loc + row * copy->length;
        if (copy->dir == PI_CL_DMA_DIR_EXT2LOC)
            memcpy(loc, ext, copy->length);
        else
            memcpy(ext, loc, copy->length);
    }
    copy->cmd = NULL;
    resume_count();
}
