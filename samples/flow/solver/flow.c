#include "flow.h"

#include <math.h>
#include <mpi.h>
#include <string.h>

/* Kennedy, Carpenter and Lewis's RK4(3)5[2R+]C: fourth order, in five stages and two registers. */
enum { STAGES = 5 };
static const double rk_a[STAGES - 1] = {970286171893.0 / 4311952581923, 6584761158862.0 / 12103376702013,
                                        2251764453980.0 / 15575788980749, 26877169314380.0 / 34165994151039};
static const double rk_b[STAGES] = {1153189308089.0 / 22510343858157, 1772645290293.0 / 4653164025191,
                                    -1672844663538.0 / 4480602732383, 2114624349019.0 / 3568978502595,
                                    5198255086312.0 / 14908931495163};

static const double courant = 0.8;
static const double limiter_strength = 0.02;

void* allocate_host(size_t bytes) {
    void* memory = malloc(bytes);
    if (!memory) fail("cannot allocate %zu bytes", bytes);
    return memory;
}

static Buffer reals(int64_t count) { return allocate((size_t)count * sizeof(double)); }

/* ---- Setting up ---- */

static Faces list_faces(const Flow* flow, int face, int first_column, int columns, int first_row, int rows) {
    const int64_t count = (int64_t)SIDE * columns * rows;
    const Faces faces = {count, allocate((size_t)count * sizeof(int32_t)), reals(2 * count)};
    ARGS(list_faces, flow->elements, columns, rows);
    args.face = face;
    args.first_column = first_column;
    args.first_row = first_row;
    args.all_rows = flow->rows;
    args.corners = flow->corners;
    args.offsets = faces.offsets;
    args.normal = faces.normals;
    LAUNCH(list_faces);
    return faces;
}

static Edge open_edge(const Flow* flow, int face, int column, int neighbour) {
    const Faces faces = list_faces(flow, face, column, 1, 0, flow->rows);
    const size_t bytes = (size_t)faces.count * NVARS * sizeof(double);
    return (Edge){faces, neighbour, allocate(bytes), allocate_host(bytes), allocate_host(bytes)};
}

static void connect_elements(Flow* flow, int rank, int ranks) {
    const int columns = flow->columns, rows = flow->rows, is_tube = flow->problem.is_tube;
    flow->inner[0][0] = list_faces(flow, EAST, 0, columns - 1, 0, rows);
    flow->inner[0][1] = list_faces(flow, WEST, 1, columns - 1, 0, rows);
    flow->inner[1][0] = list_faces(flow, NORTH, 0, columns, 0, rows - is_tube);
    flow->inner[1][1] = list_faces(flow, SOUTH, 0, columns, 1, rows - is_tube);
    flow->walls[0] = list_faces(flow, SOUTH, 0, columns, 0, is_tube);
    flow->walls[1] = list_faces(flow, NORTH, 0, columns, rows - 1, is_tube);
    flow->edges[WEST] = open_edge(flow, WEST, 0, is_tube && rank == 0 ? MPI_PROC_NULL : (rank + ranks - 1) % ranks);
    flow->edges[EAST] =
        open_edge(flow, EAST, columns - 1, is_tube && rank == ranks - 1 ? MPI_PROC_NULL : (rank + 1) % ranks);
}

static void place_elements(const Flow* flow) {
    ARGS(place_elements, flow->elements);
    memcpy(args.size, flow->problem.size, sizeof args.size);
    args.warp = flow->problem.warp;
    args.first_column = flow->first_column;
    args.columns = flow->all_columns;
    args.rows = flow->rows;
    args.corners = flow->corners;
    LAUNCH(place_elements);
}

static void place_points(const Flow* flow) {
    ARGS(place_points, flow->elements);
    args.corners = flow->corners;
    args.at = flow->places;
    args.inverse_jacobian = flow->inverse_jacobian;
    LAUNCH(place_points);
}

static void start(const Flow* flow) {
    ARGS(start, flow->elements);
    args.problem = flow->problem.number;
    args.corners = flow->corners;
    args.u = flow->u;
    LAUNCH(start);
}

static void limit(const Flow* flow, Buffer u) {
    ARGS(limit, flow->elements);
    args.strength = limiter_strength;
    args.u = u;
    args.inverse_jacobian = flow->inverse_jacobian;
    LAUNCH(limit);
}

Flow open_flow(Problem problem, int all_columns) {
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (all_columns < ranks) fail("%d columns cannot be shared among %d ranks", all_columns, ranks);

    Flow flow = {.problem = problem, .all_columns = all_columns};
    flow.first_column = (int)((int64_t)all_columns * rank / ranks);
    flow.columns = (int)((int64_t)all_columns * (rank + 1) / ranks) - flow.first_column;
    flow.rows = (int)ceil(all_columns * problem.size[1] / problem.size[0]);
    flow.elements = (int64_t)flow.columns * flow.rows;

    const int64_t padded = (flow.elements + LANES - 1) / LANES * LANES;
    flow.pool_length = 4 * SIDE * padded * NVARS;
    if (flow.pool_length > INT32_MAX) fail("the mesh is too large for 32-bit views; use more ranks");
    flow.corners = reals(padded * 4 * 2);
    flow.places = reals(POINTS * 2);
    flow.inverse_jacobian = reals(POINTS * flow.elements);
    flow.u = reals(POINTS * padded * NVARS);
    flow.stage = reals(POINTS * padded * NVARS);
    flow.flux = reals(POINTS * padded * 2 * NVARS);
    flow.pool = reals(flow.pool_length);
    flow.results[0] = reals(NVARS);
    flow.results[1] = reals(1);

    place_elements(&flow);
    place_points(&flow);
    connect_elements(&flow, rank, ranks);
    start(&flow);
    limit(&flow, flow.u);
    return flow;
}

static void release_faces(Faces faces) {
    release(faces.offsets);
    release(faces.normals);
}

void close_flow(Flow* flow) {
    const Buffer buffers[] = {flow->corners, flow->places, flow->inverse_jacobian, flow->u,         flow->stage,
                              flow->flux,    flow->pool,   flow->results[0],       flow->results[1]};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) release(buffers[i]);
    for (int end = 0; end < 2; end++) {
        release_faces(flow->inner[0][end]);
        release_faces(flow->inner[1][end]);
        release_faces(flow->walls[end]);
        release_faces(flow->edges[end].faces);
        release(flow->edges[end].message);
        free(flow->edges[end].sent);
        free(flow->edges[end].received);
    }
}

/* ---- The rate of change ---- */

#define SET_VIEW(name, faces)                                                                                          \
    (args.name = flow->pool, args.name##_length = flow->pool_length, args.name##_offsets = (faces).offsets)

static void to_faces(const Flow* flow, Buffer u) {
    ARGS(to_faces, flow->elements);
    args.u = u;
    args.faces = flow->pool;
    LAUNCH(to_faces);
}

static void start_exchange(const Flow* flow, int face, MPI_Request requests[2]) {
    const Edge* edge = &flow->edges[face];
    const int count = (int)edge->faces.count * NVARS;
    if (edge->neighbour != MPI_PROC_NULL) {
        ARGS(pack, edge->faces.count);
        SET_VIEW(u, edge->faces);
        args.message = edge->message;
        LAUNCH(pack);
        download(edge->sent, edge->message, count * sizeof(double));
    }
    /* The tag is the sender's face, since both neighbours may be one rank. */
    MPI_Irecv(edge->received, count, MPI_DOUBLE, edge->neighbour, face == WEST ? EAST : WEST, MPI_COMM_WORLD, requests);
    MPI_Isend(edge->sent, count, MPI_DOUBLE, edge->neighbour, face, MPI_COMM_WORLD, requests + 1);
}

static void volume_flux(const Flow* flow, Buffer u) {
    ARGS(flux_linear, flow->elements);
    args.u = u;
    args.corners = flow->corners;
    args.at = flow->places;
    args.f = flow->flux;
    LAUNCH(flux_linear);
}

static void inner_flux(const Flow* flow, Faces left, Faces right) {
    ARGS(face_flux, left.count);
    SET_VIEW(left, left);
    SET_VIEW(right, right);
    args.normal = left.normals;
    LAUNCH(face_flux);
}

static void wall_flux(const Flow* flow, Faces wall) {
    ARGS(wall_flux, wall.count);
    SET_VIEW(left, wall);
    args.normal = wall.normals;
    LAUNCH(wall_flux);
}

static void edge_flux(const Flow* flow, int face) {
    const Edge* edge = &flow->edges[face];
    if (edge->neighbour == MPI_PROC_NULL) {
        ARGS(far_field_flux, edge->faces.count);
        memcpy(args.stream, flow->problem.beyond[face], sizeof args.stream);
        SET_VIEW(left, edge->faces);
        args.normal = edge->faces.normals;
        LAUNCH(far_field_flux);
    } else {
        upload(edge->message, edge->received, (size_t)edge->faces.count * NVARS * sizeof(double));
        ARGS(halo_flux, edge->faces.count);
        SET_VIEW(left, edge->faces);
        args.right = edge->message;
        args.normal = edge->faces.normals;
        LAUNCH(halo_flux);
    }
}

static void gather_rate(const Flow* flow) {
    ARGS(gather_rate, flow->elements);
    args.f = flow->flux;
    args.faces = flow->pool;
    args.inverse_jacobian = flow->inverse_jacobian;
    args.rate = flow->stage;
    LAUNCH(gather_rate);
}

/* Into `flow->stage`, which `u` may be. The halos travel while the interior is computed. */
static void find_rate(const Flow* flow, Buffer u) {
    MPI_Request requests[4];
    to_faces(flow, u);
    start_exchange(flow, WEST, requests);
    start_exchange(flow, EAST, requests + 2);

    volume_flux(flow, u);
    for (int axis = 0; axis < 2; axis++) inner_flux(flow, flow->inner[axis][0], flow->inner[axis][1]);
    for (int end = 0; end < 2; end++) wall_flux(flow, flow->walls[end]);
    flush_device();

    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    edge_flux(flow, WEST);
    edge_flux(flow, EAST);
    gather_rate(flow);
}

/* ---- The time step ---- */

static double stable_step(const Flow* flow) {
    double fastest;
    ARGS(wave_speed, flow->elements);
    args.u = flow->u;
    args.corners = flow->corners;
    args.at = flow->places;
    args.fastest = flow->results[1];
    LAUNCH(wave_speed);
    check_kernels(ON_KERNELS(finish));
    download(&fastest, args.fastest, sizeof fastest);
    if (!isfinite(fastest)) fail("the flow has become unphysical at time %g", flow->time);
    MPI_Allreduce(MPI_IN_PLACE, &fastest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    /* An element is 2 wide in its own coordinates. */
    return courant * 2 / ((2 * ORDER + 1) * fastest);
}

static void advance(const Flow* flow, int stage, double dt) {
    if (stage + 1 < STAGES) {
        ARGS(rk_stage, flow->elements);
        args.a = rk_a[stage] * dt;
        args.b = rk_b[stage] * dt;
        args.u = flow->u;
        args.stage = flow->stage;
        LAUNCH(rk_stage);
    } else {
        ARGS(rk_last_stage, flow->elements);
        args.b = rk_b[stage] * dt;
        args.u = flow->u;
        args.stage = flow->stage;
        LAUNCH(rk_last_stage);
    }
}

void step(Flow* flow) {
    const double left = flow->problem.end_time - flow->time, dt = fmin(stable_step(flow), left);
    for (int stage = 0; stage < STAGES; stage++) {
        find_rate(flow, stage == 0 ? flow->u : flow->stage);
        advance(flow, stage, dt);
        limit(flow, stage + 1 < STAGES ? flow->stage : flow->u);
    }
    flow->time = dt < left ? flow->time + dt : flow->problem.end_time;
}
