/* What a handle promises on GAP, for the module tests/host/m.kg. */
#include "m_gap.h"
#include "pmsis.h"

#include <string.h>

enum { LENGTH = 3000 };
static char* l1;
static float x[LENGTH], scratch[LENGTH + 1];
static m_gap handle;

#define CHECK(condition) check(condition, #condition, __LINE__)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(m_gap_error(&handle), words))

static void check(bool holds, const char* text, int line) {
    if (holds) return;
    printf("handle.c:%d: %s does not hold; the last error is: %s\n", line, text, m_gap_error(&handle));
    pmsis_exit(1);
}

static void says_what_memory_it_lacks(void) {
    m_reverse_gap_args args = m_reverse_gap_init(LENGTH);
    args.x = x, x[17] = 5;
    FAILS(m_gap_open(&handle, l1, m_gap_least_l1 - 1), KG_NO_MEMORY, "the L1 block has");
    CHECK(m_reverse_gap(&handle, &args) == KG_REFUSED);
    CHECK(m_gap_open(&handle, l1, m_gap_least_l1) == KG_OK && m_reverse_gap_scratch(&handle, &args) == sizeof x);
    FAILS(m_reverse_gap(&handle, &args), KG_NO_MEMORY,
          "reverse: it needs 12000 bytes of scratch, aligned to 8; see m_gap_set_scratch");
    CHECK(x[17] == 5 && m_gap_set_scratch(&handle, scratch, sizeof scratch) == KG_OK);
    CHECK(m_reverse_gap(&handle, &args) == KG_OK && x[LENGTH - 1 - 17] == 5);
}

/* The stand-in ends the program if a copy is left in flight. */
static void opens_again_and_again(void) {
    m_reverse_gap_args args = m_reverse_gap_init(LENGTH);
    args.x = x;
    for (int cycle = 0; cycle < 500; cycle++) {
        m_gap_close(&handle);
        CHECK(m_gap_open(&handle, l1, m_gap_least_l1) == KG_OK &&
              m_gap_set_scratch(&handle, scratch, sizeof scratch) == KG_OK && m_reverse_gap(&handle, &args) == KG_OK);
    }
}

static void refuses_and_changes_nothing(void) {
    m_transpose_gap_args turn = m_transpose_gap_init(4, 4);
    turn.a = turn.b = x, x[1] = 9;
    FAILS(m_transpose_gap(&handle, &turn), KG_REFUSED, "b is written, and shares memory with a");
    m_fill_gap_args line = m_fill_gap_init(((int64_t)1 << 32) + 5);
    line.x = (uint8_t*)x;
    FAILS(m_fill_gap(&handle, &line), KG_REFUSED, "fill: n is 4294967301, which is too large");
    m_fill_rows_gap_args rows = m_fill_rows_gap_init(3, 8);
    rows.x = (uint8_t*)x, rows.x_stride[0] = ((int64_t)1 << 31) + 1;
    FAILS(m_fill_rows_gap(&handle, &rows), KG_REFUSED, "fill_rows: x is too large");
    CHECK(x[1] == 9);
}

static void aligns(void) {
    static void* blocks[1000];
    for (int k = 0; k < 1000; k++) CHECK((blocks[k] = kg_aligned_alloc(128, k + 1)) && (uintptr_t)blocks[k] % 128 == 0);
    for (int k = 0; k < 1000; k++) kg_aligned_free(blocks[k]);
}

static void task(void* unused) {
    (void)unused;
    says_what_memory_it_lacks();
    opens_again_and_again();
    refuses_and_changes_nothing();
    aligns();
    puts("passed");
}

int main(void) {
    struct pi_device cluster;
    struct pi_cluster_conf conf;
    struct pi_cluster_task job;
    pi_cluster_conf_init(&conf);
    pi_open_from_conf(&cluster, &conf);
    pi_cluster_open(&cluster);
    l1 = pi_cl_l1_malloc(&cluster, m_gap_least_l1);
    return pi_cluster_send_task_to_cl(&cluster, pi_cluster_task(&job, task, NULL));
}
