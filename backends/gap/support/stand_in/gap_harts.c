/* The stand-in's cores on QEMU's machine `virt`: a hart each. All start at 0x80000000, so link the
   section .gap_start there. QEMU's count of
   instructions is of all harts together, so they take turns, from barrier to barrier, and the rest sleep. */
#include "gap_team.h"

enum { STACK_WORDS = 1 << 14, PAINT = 0x5ca1ab1e };
/* How far beyond its allowance a stack is watched. */
enum { WATCHED_WORDS = 256 };

__attribute__((aligned(16))) uint32_t gap_stacks[GAP_STAND_IN_CORES][STACK_WORDS];
static volatile uint32_t* const doorbells = (volatile uint32_t*)0x02000000;

static struct {
    void (*entry)(void*);
    void* arg;
    int cores, waiting, ended;
    uint32_t resumed, retired[GAP_STAND_IN_CORES];
} team;

__asm__(".section .gap_start, \"ax\"\n"
        ".global gap_start\n"
        "gap_start:\n"
        "    li t0, 8\n" /* the doorbell may end a wfi */
        "    csrw mie, t0\n"
        "    csrr a0, mhartid\n"
        "    bnez a0, 1f\n"
        "    j _start\n"
        "1:  wfi\n" /* until the master has set up memory */
        "    csrr t0, mip\n"
        "    andi t0, t0, 8\n"
        "    beqz t0, 1b\n"
        ".option push\n"
        ".option norelax\n"
        "    la gp, __global_pointer$\n"
        "    la sp, gap_stacks\n"
        ".option pop\n"
        "    addi t0, a0, 1\n"
        "    slli t0, t0, 16\n"
        "    add sp, sp, t0\n"
        "    j gap_work\n"
        ".text\n"
        /* Calls a0(a1) on the stack a2. */
        "gap_call_on_stack:\n"
        "    sw ra, -4(a2)\n"
        "    sw sp, -8(a2)\n"
        "    addi sp, a2, -16\n"
        "    mv t0, a0\n"
        "    mv a0, a1\n"
        "    jalr t0\n"
        "    lw ra, 12(sp)\n"
        "    lw sp, 8(sp)\n"
        "    ret\n");
void gap_call_on_stack(void (*entry)(void*), void* arg, void* stack);

static inline uint32_t instructions_so_far(void) {
    uint32_t count;
    __asm__ volatile("csrr %0, minstret" : "=r"(count) : : "memory");
    return count;
}

uint32_t gap_team_clock(void) { return instructions_so_far(); }

static void await_turn(void) {
    volatile uint32_t* doorbell = &doorbells[pi_core_id()];
    while (*doorbell == 0) __asm__ volatile("wfi" : : : "memory");
    *doorbell = 0;
    __asm__ volatile("fence" : : : "memory");
}

static void pass_turn(void) {
    __asm__ volatile("fence" : : : "memory");
    doorbells[(pi_core_id() + 1) % team.cores] = 1;
}

static void end_stretch(uint32_t now) { team.retired[pi_core_id()] += now - team.resumed; }

static void run_entry(void) {
    team.resumed = instructions_so_far();
    team.entry(team.arg);
    end_stretch(instructions_so_far());
    gap_stand_in_require(team.waiting == 0, "a core ends without reaching the others' barrier");
    team.ended++;
    pass_turn();
}

/* The C library keeps errno by the thread pointer. The harts take turns, so they can share the master's. */
static void* thread_pointer;

void gap_work(void) {
    __asm__ volatile("mv tp, %0" : : "r"(thread_pointer));
    for (;;) {
        await_turn();
        run_entry();
    }
}

void gap_team_fork(int cores, void (*entry)(void*), void* arg) {
    team.entry = entry;
    team.arg = arg;
    team.cores = cores;
    team.ended = 0;
    run_entry();
    await_turn();
    uint32_t longest = 0;
    for (int core = 0; core < cores; core++) {
        gap_stand_in_counts.instructions += team.retired[core];
        if (team.retired[core] > longest) longest = team.retired[core];
        team.retired[core] = 0;
    }
    gap_stand_in_counts.longest_path += longest;
}

void pi_cl_team_barrier(void) {
    end_stretch(instructions_so_far());
    gap_stand_in_require(team.ended == 0, "a core ends without reaching the others' barrier");
    if (++team.waiting == team.cores) team.waiting = 0;
    pass_turn();
    await_turn();
    team.resumed = instructions_so_far();
}

void pi_cl_team_critical_enter(void) {}

void pi_cl_team_critical_exit(void) {}

void gap_team_run_task(void (*entry)(void*), void* arg, uint32_t master_stack, uint32_t worker_stack) {
    uint32_t* watched[GAP_STAND_IN_CORES];
    for (int core = 0; core < GAP_STAND_IN_CORES; core++) {
        const uint32_t words = (core == 0 ? master_stack : worker_stack) / 4 + WATCHED_WORDS;
        gap_stand_in_require(words <= STACK_WORDS, "a stack is larger than L1");
        watched[core] = gap_stacks[core] + STACK_WORDS - words;
        for (int k = 0; k < WATCHED_WORDS; k++) watched[core][k] = PAINT;
    }
    __asm__ volatile("mv %0, tp" : "=r"(thread_pointer));
    gap_call_on_stack(entry, arg, gap_stacks[0] + STACK_WORDS);
    for (int core = 0; core < GAP_STAND_IN_CORES; core++)
        for (int k = 0; k < WATCHED_WORDS; k++)
            gap_stand_in_require(watched[core][k] == PAINT,
                                 core == 0 ? "the master's stack overflowed" : "a worker's stack overflowed");
}
