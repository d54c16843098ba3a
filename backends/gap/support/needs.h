struct MODULE {
    uint64_t state[STATE_WORDS];
};

/* In bytes: the least L1 that a handle opens with, and the stacks that the cluster's task needs. */
enum {
    MODULE_least_l1 = LEAST_L1,
    MODULE_master_stack = MASTER_BYTES,
    MODULE_worker_stack = WORKER_BYTES,
};

/* The basic kernels, for firmware that tiles by itself. Every core of the team calls one with the same struct. They
   check nothing about their arguments. */
