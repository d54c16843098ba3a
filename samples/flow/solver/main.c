/* mpirun -n 4 solver vortex|sod|shear [--columns N] [--time T] [--picture FILE.ppm] [--save FILE.npy] */
#include "flow.h"

#include <math.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const Problem problems[] = {
    {"vortex", 0, .size = {20, 20}, .warp = 0.02, .columns = 40, .end_time = 2, .least = 0.45, .most = 1},
    {"sod", 1, .size = {1, 1.0 / 64}, .is_tube = 1, .beyond = {{1, 0, 0, 2.5}, {0.125, 0, 0, 0.25}}, .columns = 128,
     .end_time = 0.2, .least = 0.125, .most = 1},
    {"shear", 2, .size = {2, 1}, .columns = 160, .end_time = 2, .least = 0.9, .most = 2.1},
};

Kernels* kernels;
static int rank;

void fail(const char* format, ...) {
    char text[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "solver: %s\n", text);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

void check_kernels(kg_status status) {
    if (status != KG_OK) fail("%s", kernels ? ON_KERNELS(error) : "out of memory");
}

static void report(const Flow* flow) {
    double sums[NVARS + 1];
    ARGS(measure, flow->elements);
    args.time = flow->time;
    args.u = flow->u;
    args.corners = flow->corners;
    args.inverse_jacobian = flow->inverse_jacobian;
    args.totals = flow->results[0];
    args.vortex_error = flow->results[1];
    LAUNCH(measure);
    check_kernels(ON_KERNELS(finish));
    download(sums, args.totals, NVARS * sizeof *sums);
    download(sums + NVARS, args.vortex_error, sizeof *sums);
    MPI_Allreduce(MPI_IN_PLACE, sums, NVARS + 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank != 0) return;
    printf("time %g: mass %.15g, energy %.15g", flow->time, sums[0], sums[NVARS - 1]);
    if (strcmp(flow->problem.name, "vortex") == 0) printf(", L2 error of the density %.6e", sqrt(sums[NVARS]));
    putchar('\n');
}

/* Writes a header and then `lines` lines, in each of which a column of the mesh has `width` bytes. Releases `data`. */
static void write_columns(const Flow* flow, const char* path, const char* header, int header_bytes, Buffer data,
                          int lines, int width) {
    const size_t bytes = (size_t)lines * flow->columns * width;
    void* host = allocate_host(bytes);
    check_kernels(ON_KERNELS(finish));
    download(host, data, bytes);
    release(data);

    MPI_File file;
    MPI_Datatype column, mine;
    MPI_Type_contiguous(width, MPI_BYTE, &column);
    MPI_Type_create_subarray(2, (int[]){lines, flow->all_columns}, (int[]){lines, flow->columns},
                             (int[]){0, flow->first_column}, MPI_ORDER_C, column, &mine);
    MPI_Type_commit(&column);
    MPI_Type_commit(&mine);
    if (MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file) ||
        MPI_File_set_size(file, 0) ||
        MPI_File_write_at_all(file, 0, header, rank == 0 ? header_bytes : 0, MPI_BYTE, MPI_STATUS_IGNORE) ||
        MPI_File_set_view(file, header_bytes, column, mine, "native", MPI_INFO_NULL) ||
        MPI_File_write_all(file, host, lines * flow->columns, column, MPI_STATUS_IGNORE) || MPI_File_close(&file))
        fail("cannot write %s", path);
    MPI_Type_free(&mine);
    MPI_Type_free(&column);
    free(host);
}

static void write_picture(const Flow* flow, const char* path) {
    ARGS(paint, flow->elements, flow->rows, flow->columns);
    args.least = flow->problem.least;
    args.most = flow->problem.most;
    args.u = flow->u;
    args.picture = allocate((size_t)flow->elements * POINTS * 3);
    LAUNCH(paint);
    char header[64];
    const int length = snprintf(header, sizeof header, "P6\n%d %d\n255\n", flow->all_columns * SIDE, flow->rows * SIDE);
    write_columns(flow, path, header, length, args.picture, flow->rows * SIDE, SIDE * 3);
}

static void write_points(const Flow* flow, const char* path) {
    const int column_bytes = flow->rows * POINTS * (2 + NVARS) * (int)sizeof(double);
    ARGS(export_points, flow->elements);
    args.u = flow->u;
    args.corners = flow->corners;
    args.table = allocate((size_t)flow->columns * column_bytes);
    LAUNCH(export_points);
    enum { HEADER = 128 };
    char fields[HEADER], header[2 * HEADER];
    snprintf(fields, sizeof fields, "{'descr': '<f8', 'fortran_order': False, 'shape': (%d, %d, %d, %d)}",
             flow->all_columns, flow->rows, POINTS, 2 + NVARS);
    snprintf(header, sizeof header, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, HEADER - 10, 0, HEADER - 11, fields);
    write_columns(flow, path, header, HEADER, args.table, 1, column_bytes);
}

typedef struct {
    Problem problem;
    const char *picture, *points;
} Options;

static double number(const char* option, const char* text, double least, double most) {
    char* end;
    const double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        fail("%s needs a number from %g to %g, not '%s'", option, least, most, text);
    return value;
}

static Options parse(int argc, char** argv) {
    Options options = {0};
    for (size_t i = 0; i < sizeof problems / sizeof *problems; i++)
        if (argc > 1 && strcmp(argv[1], problems[i].name) == 0) options.problem = problems[i];
    if (!options.problem.name || argc % 2 != 0)
        fail("usage: solver vortex|sod|shear [--columns N] [--time T] [--picture FILE.ppm] [--save FILE.npy]");
    for (int i = 2; i < argc; i += 2) {
        const char *option = argv[i], *value = argv[i + 1];
        if (strcmp(option, "--columns") == 0)
            options.problem.columns = (int)number(option, value, 1, 100000);
        else if (strcmp(option, "--time") == 0)
            options.problem.end_time = number(option, value, 0, 1e6);
        else if (strcmp(option, "--picture") == 0)
            options.picture = value;
        else if (strcmp(option, "--save") == 0)
            options.points = value;
        else
            fail("there is no option %s", option);
    }
    return options;
}

static void open_local_device(void) {
    MPI_Comm machine;
    int local_rank, local_ranks;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_size(machine, &local_ranks);
    MPI_Comm_free(&machine);
    open_device(local_rank, local_ranks);
}

int main(int argc, char** argv) {
    int threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const Options options = parse(argc, argv);
    open_local_device();
    Flow flow = open_flow(options.problem, options.problem.columns);
    report(&flow);

    const double begun = MPI_Wtime();
    long steps = 0;
    for (; flow.time < flow.problem.end_time; steps++) step(&flow);
    report(&flow);
    if (rank == 0)
        printf("%ld steps of %d x %d elements in %.2f s\n", steps, flow.all_columns, flow.rows, MPI_Wtime() - begun);

    if (options.picture) write_picture(&flow, options.picture);
    if (options.points) write_points(&flow, options.points);
    close_flow(&flow);
    close_device();
    MPI_Finalize();
    return 0;
}
