/* A strict stand-in for the cluster's part of PMSIS. Where a chip would freeze or corrupt memory, it prints the reason
   and ends the program. It is GAP8 unless __GAP9__ is defined. Addresses are uintptr_t, which on a chip is uint32_t. */
#ifndef GAP_STAND_IN_PMSIS_H
#define GAP_STAND_IN_PMSIS_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { GAP_STAND_IN_CORES = 8 };
/* The L1 that stacks and allocations share. */
#ifdef __GAP9__
enum { GAP_STAND_IN_L1 = 128000, GAP_STAND_IN_WORKER_STACKS = 8 };
#else
enum { GAP_STAND_IN_L1 = 64000, GAP_STAND_IN_WORKER_STACKS = 7 };
#endif

#define PI_L2
#define pmsis_kickoff(entry) (((void (*)(void))(entry))(), 0)
#define pmsis_exit(status) exit(status)

struct pi_device {
    void* config;
};

struct pi_cluster_conf {
    int id;
#ifdef __GAP9__
    uint32_t cc_stack_size;
#endif
};

struct pi_cluster_task {
    void (*entry)(void*);
    void* arg;
    uint32_t slave_stack_size;
#ifndef __GAP9__
    uint32_t stack_size;
#endif
};

void pi_cluster_conf_init(struct pi_cluster_conf* conf);
void pi_open_from_conf(struct pi_device* device, void* conf);
int pi_cluster_open(struct pi_device* device);
int pi_cluster_close(struct pi_device* device);
struct pi_cluster_task* pi_cluster_task(struct pi_cluster_task* task, void (*entry)(void*), void* arg);
/* Not 0 if L1 has no room for the stacks. */
int pi_cluster_send_task_to_cl(struct pi_device* device, struct pi_cluster_task* task);

void* pi_cl_l1_malloc(struct pi_device* device, uint32_t size);
void pi_cl_l1_free(struct pi_device* device, void* chunk, int size);
void* pi_l2_malloc(int size);
void pi_l2_free(void* chunk, int size);

void pi_cl_team_fork(int cores, void (*entry)(void*), void* arg);
int pi_cl_team_nb_cores(void);
void pi_cl_team_barrier(void);
void pi_cl_team_critical_enter(void);
void pi_cl_team_critical_exit(void);
#ifdef __riscv
static inline int pi_core_id(void) {
    int hart;
    __asm__("csrr %0, mhartid" : "=r"(hart));
    return hart;
}
#else
int pi_core_id(void);
#endif

typedef enum { PI_CL_DMA_DIR_LOC2EXT = 0, PI_CL_DMA_DIR_EXT2LOC = 1 } pi_cl_dma_dir_e;
typedef struct {
    uint32_t unused[8];
} pi_cl_dma_cmd_t;

void pi_cl_dma_cmd(uintptr_t ext, uintptr_t loc, uint32_t size, pi_cl_dma_dir_e dir, pi_cl_dma_cmd_t* cmd);
void pi_cl_dma_cmd_2d(uintptr_t ext, uintptr_t loc, uint32_t size, uint32_t stride, uint32_t length,
                      pi_cl_dma_dir_e dir, pi_cl_dma_cmd_t* cmd);
void pi_cl_dma_cmd_wait(pi_cl_dma_cmd_t* cmd);

/* Only the stand-in has this. It counts up from the program's start, and may be cleared. */
typedef struct {
    uint64_t bytes_in, bytes_out, copies, forks;
    /* Only on RISC-V: those that the cores retire inside forks, and of them the busiest core's in each. */
    uint64_t instructions, longest_path;
    /* Likewise, the master's in a task but outside forks and the DMA's calls. */
    uint64_t master_instructions;
} gap_stand_in_tally;
extern gap_stand_in_tally gap_stand_in_counts;

#ifdef __cplusplus
}
#endif

#endif
