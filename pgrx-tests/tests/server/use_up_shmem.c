/* Loading this takes the last free bytes of the server's main segment of shared memory. */
#include "postgres.h"
#include "fmgr.h"
#include "storage/shmem.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    while (ShmemAllocNoError(1) != NULL) {}
}
