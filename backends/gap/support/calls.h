/* The caller owns the handle's struct and a block of L1, which launches use as they like: nothing in it outlives a
   launch, so modules can share one. Nothing is ever allocated. A launch runs on the cluster's master core, takes
   pointers into L2, and has ended when it returns. */
kg_status MODULE_open(MODULE* handle, void* l1, size_t l1_bytes);
/* Gives launches L2 for their temporary buffers, or with null takes it back. Without enough, a launch uses the end of
   its L1 if that has room, which is slower. */
kg_status MODULE_set_scratch(MODULE* handle, void* memory, size_t bytes);
