/* One rank's part of a flow, and the time step. The build gives ORDER and LANES the values that the kernels have. */
#ifndef FLOW_FLOW_H
#define FLOW_FLOW_H
#include "device.h"

enum { SIDE = ORDER + 1, POINTS = SIDE * SIDE, NVARS = 4 };
enum { WEST, EAST, SOUTH, NORTH };

typedef struct {
    const char* name;
    int number; /* in problems.kg */
    double size[2], warp;
    /* A tube has walls along it and open ends, beyond which these states stand. Anything else is periodic. */
    int is_tube;
    double beyond[2][NVARS];
    int columns; /* by default */
    double end_time;
    double least, most; /* the densities at the ends of the palette */
} Problem;

/* A view of points on faces. */
typedef struct {
    int64_t count;
    Buffer offsets, normals;
} Faces;

/* The west or east edge of the rank's columns. */
typedef struct {
    Faces faces;
    int neighbour; /* a rank, or MPI_PROC_NULL at the end of a tube */
    Buffer message;
    double *sent, *received;
} Edge;

typedef struct {
    Problem problem;
    int all_columns, first_column, columns, rows;
    int64_t elements, pool_length;
    double time;
    Buffer corners, places, inverse_jacobian;
    Buffer u, stage, flux, pool; /* the pool holds the states on faces, and then the fluxes through them */
    Buffer results[2];
    Faces inner[2][2]; /* for each axis, the two sides of the faces between the rank's own elements */
    Faces walls[2];
    Edge edges[2];
} Flow;

void* allocate_host(size_t bytes);

Flow open_flow(Problem problem, int all_columns);
void close_flow(Flow* flow);

/* Takes the longest stable step that does not pass the problem's end time. */
void step(Flow* flow);

#endif
