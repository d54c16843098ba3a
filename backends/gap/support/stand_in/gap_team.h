/* Between gap_stand_in.c and the cores: gap_threads.c on a host, or gap_harts.c on RISC-V. The cores also define
   pi_core_id and the team's barrier and critical section. */
#ifndef GAP_STAND_IN_TEAM_H
#define GAP_STAND_IN_TEAM_H

#include "pmsis.h"

/* Ends the program unless the rule holds. */
void gap_stand_in_require(int holds, const char* rule);

/* The instructions that all cores have retired, modulo 2^32; always 0 on a host. */
uint32_t gap_team_clock(void);

/* Runs a task on the master. Only on RISC-V are the stacks like a chip's, and held to these bytes. */
void gap_team_run_task(void (*entry)(void*), void* arg, uint32_t master_stack, uint32_t worker_stack);
void gap_team_fork(int cores, void (*entry)(void*), void* arg);

#endif
