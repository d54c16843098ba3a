/* The stand-in's cores on a host: a thread each. Workers start on semaphores of their own, so that nothing orders one
   after another and a race detector sees every race between them. */
#define _POSIX_C_SOURCE 200809L
#include "gap_team.h"

#include <pthread.h>
#include <semaphore.h>

static __thread int this_core;
static sem_t starts[GAP_STAND_IN_CORES], all_ended;
static pthread_mutex_t critical = PTHREAD_MUTEX_INITIALIZER, meeting = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;

static struct {
    void (*entry)(void*);
    void* arg;
    int cores, waiting, ended;
    unsigned barriers;
} team;

static void wait_for(sem_t* semaphore) {
    while (sem_wait(semaphore) != 0) continue;
}

static void require_no_deadlock(void) {
    gap_stand_in_require(team.waiting == 0 || team.ended == 0, "a core ends without reaching the others' barrier");
}

static void run_entry(void) {
    team.entry(team.arg);
    pthread_mutex_lock(&meeting);
    const int is_last = ++team.ended == team.cores;
    require_no_deadlock();
    pthread_mutex_unlock(&meeting);
    if (is_last) sem_post(&all_ended);
}

static void* work(void* start) {
    this_core = (int)((sem_t*)start - starts);
    for (;;) {
        wait_for((sem_t*)start);
        run_entry();
    }
    return NULL;
}

static void start_workers(void) {
    sem_init(&all_ended, 0, 0);
    for (int core = 1; core < GAP_STAND_IN_CORES; core++) {
        pthread_t thread;
        sem_init(&starts[core], 0, 0);
        gap_stand_in_require(pthread_create(&thread, NULL, work, &starts[core]) == 0, "a thread cannot be started");
        pthread_detach(thread);
    }
}

void gap_team_run_task(void (*entry)(void*), void* arg, uint32_t master_stack, uint32_t worker_stack) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)master_stack;
    (void)worker_stack;
    pthread_once(&once, start_workers);
    entry(arg);
}

void gap_team_fork(int cores, void (*entry)(void*), void* arg) {
    team.entry = entry;
    team.arg = arg;
    team.cores = cores;
    team.ended = 0;
    for (int core = 1; core < cores; core++) sem_post(&starts[core]);
    run_entry();
    wait_for(&all_ended);
}

uint32_t gap_team_clock(void) { return 0; }

int pi_core_id(void) { return this_core; }

void pi_cl_team_barrier(void) {
    pthread_mutex_lock(&meeting);
    const unsigned barrier = team.barriers;
    team.waiting++;
    require_no_deadlock();
    if (team.waiting >= team.cores) {
        team.waiting = 0;
        team.barriers++;
        pthread_cond_broadcast(&released);
    }
    while (team.barriers == barrier) pthread_cond_wait(&released, &meeting);
    pthread_mutex_unlock(&meeting);
}

void pi_cl_team_critical_enter(void) { pthread_mutex_lock(&critical); }

void pi_cl_team_critical_exit(void) { pthread_mutex_unlock(&critical); }
