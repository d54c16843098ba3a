/* Firmware with the mistake that its argument names. The stand-in must show each. */
#include "Gap.h"

#include <string.h>

static const char* mistake;
static char l2[40000], *l1;

static int makes(const char* name) { return strcmp(mistake, name) == 0; }

static void meet(void* unused) {
    (void)unused;
    if (makes("race")) l1[0] = (char)gap_coreid();
    if (!makes("barrier") || gap_coreid() != 3) gap_waitbarrier(0);
}

static void task(void* unused) {
    AT_L2_EVENT events[17];
    (void)unused;
    AT_FORK(gap_ncore(), meet, NULL);
    l2[0] = 7;
    AT_L2_COPY(0, l2, makes("outside") ? l1 + 35990 : l1, makes("long") ? 32768 : 16, AT_L2_EXT2LOC, &events[0]);
    if (makes("early")) printf("%d\n", l1[0] == 7);
    if (makes("overwritten")) l1[0] = 1;
    for (int k = 1; makes("many") && k < 17; k++) {
        AT_L2_COPY(0, l2, l1 + 16 * k, 16, AT_L2_EXT2LOC, &events[k]);
    }
    if (makes("stride")) {
        AT_L2_COPY2D(0, l2, l1 + 16, 8, 32768, 4, AT_L2_EXT2LOC, &events[1]);
    }
    for (int k = makes("unwaited") ? 0 : makes("twice") ? 2 : 1; k > 0; k--) {
        AT_L2_WAIT(0, &events[0]);
    }
    printf("%d\n", l1[0] == 7);
}

int main(int count, char** words) {
    struct pi_device cluster;
    struct pi_cluster_conf conf;
    struct pi_cluster_task job;
    mistake = words[count - 1];
    pi_cluster_conf_init(&conf);
    pi_open_from_conf(&cluster, &conf);
    pi_cluster_open(&cluster);
    l1 = pi_cl_l1_malloc(&cluster, makes("greedy") ? 60000 : 36000);
    return pi_cluster_send_task_to_cl(&cluster, pi_cluster_task(&job, task, NULL)) == 0 ? 0 : 1;
}
