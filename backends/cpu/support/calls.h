/* Launches use up to `threads` threads, or with 0 as many as OpenMP offers, and have ended when they return. */
kg_status MODULE_open(MODULE** handle, int threads);
/* Launches then use this memory as scratch and never allocate. With null they allocate again. */
kg_status MODULE_set_scratch(MODULE* handle, void* memory, size_t bytes);
