/* Firmware for GAP8 or GAP9 that runs the block once, on a made-up picture and weights, and prints a checksum. */
#include "block_gap.h"
#include "pmsis.h"

/* The picture is larger than L1, so it goes through in tiles. */
enum { CHANNELS = 24, HEIGHT = 48, WIDTH = 64, L1_BYTES = 48000, OWN_STACK = 512 };

static PI_L2 int8_t x[CHANNELS * HEIGHT * WIDTH], y[CHANNELS * (HEIGHT / 2) * (WIDTH / 2)], weights[CHANNELS * 9];
static PI_L2 int32_t bias[CHANNELS];
static PI_L2 uint8_t multiplier[CHANNELS], shift[CHANNELS];

static block_gap network;
static kg_status status;

static void need(int condition, const char* reason) {
    if (condition) return;
    printf("%s\n", reason);
    pmsis_exit(1);
}

static void check(kg_status result) {
    if (result != KG_OK) need(0, block_gap_error(&network));
}

static void make_up_inputs(void) {
    for (unsigned i = 0; i < sizeof x; i++) x[i] = (int8_t)((int)(i * 37 % 251) - 125);
    for (unsigned i = 0; i < sizeof weights; i++) weights[i] = (int8_t)((int)(i * 29 % 127) - 63);
    for (int k = 0; k < CHANNELS; k++) {
        bias[k] = 200 * k - 2000;
        multiplier[k] = (uint8_t)(128 + 5 * k);
        shift[k] = 15;
    }
}

/* Runs on the cluster's master core. */
static void run_block(void* args) {
    status = block_block_gap(&network, args);
    if (status == KG_OK) status = block_gap_finish(&network);
}

static void application(void) {
    struct pi_device cluster;
    struct pi_cluster_conf conf;
    struct pi_cluster_task task;
    block_block_gap_args args = block_block_gap_init(CHANNELS, HEIGHT / 2, WIDTH / 2);
    args.x = x;
    args.weights = weights;
    args.bias = bias;
    args.multiplier = multiplier;
    args.shift = shift;
    args.y = y;
    make_up_inputs();

    pi_cluster_conf_init(&conf);
    pi_cluster_task(&task, run_block, &args);
    task.slave_stack_size = block_gap_worker_stack;
#ifdef __GAP9__
    conf.cc_stack_size = block_gap_master_stack + OWN_STACK;
#else
    task.stack_size = block_gap_master_stack + OWN_STACK;
#endif
    pi_open_from_conf(&cluster, &conf);
    need(pi_cluster_open(&cluster) == 0, "cannot open the cluster");

    /* Generated code never allocates: it is lent L1 for its tiles, and L2 for the block's temps. */
    void* l1 = pi_cl_l1_malloc(&cluster, L1_BYTES);
    need(l1 != NULL, "out of L1");
    check(block_gap_open(&network, l1, L1_BYTES));
    const int scratch_bytes = (int)block_block_gap_scratch(&network, &args);
    void* scratch = pi_l2_malloc(scratch_bytes);
    need(scratch != NULL, "out of L2");
    check(block_gap_set_scratch(&network, scratch, scratch_bytes));

    need(pi_cluster_send_task_to_cl(&cluster, &task) == 0, "cannot start the task");
    check(status);
    int checksum = 0;
    for (unsigned i = 0; i < sizeof y; i++) checksum += (int)(i % 255 + 1) * y[i];
    printf("checksum %d\n", checksum);

    block_gap_close(&network);
    pi_l2_free(scratch, scratch_bytes);
    pi_cl_l1_free(&cluster, l1, L1_BYTES);
    pi_cluster_close(&cluster);
    pmsis_exit(0);
}

int main(void) { return pmsis_kickoff((void*)application); }
