/* A handle serves one device, and one thread at a time. Each kernel has:
     _init     its arguments, with the sizes and dense strides filled in
     itself    checks the arguments and starts the work
     _scratch  the bytes of scratch memory that such a launch needs
     _pad_x    aligns the rows of x to so many bytes, and gives the elements to allocate */
typedef struct MODULE MODULE;

/* Waits, and reports a fault in any kernel since the last call. */
kg_status MODULE_finish(MODULE* handle);
/* Reports a fault in any kernel that has ended, without waiting. */
kg_status MODULE_poll(MODULE* handle);
/* The text of the last error. */
const char* MODULE_error(const MODULE* handle);
/* Also for a handle that failed to open. */
void MODULE_close(MODULE* handle);
