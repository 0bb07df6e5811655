/* Compares a query's size with its limit, and with the free space. */
#include "query_space.h"

#include <sys/statvfs.h>

#define SQLSTATE_DISK_FULL "53100"
#define SQLSTATE_CONFIGURATION_LIMIT "53400"

/* A query this small stays in memory, so it can still run when the disk is full. */
enum { IN_MEMORY_BYTES = 4 << 20 };

bool query_space_check(uint64_t used_bytes, uint64_t limit_bytes, const char *dir, Error *err)
{
    if (used_bytes > limit_bytes) {
        error_fill(err, SQLSTATE_CONFIGURATION_LIMIT,
                   "the query's state and rows exceed temp_file_limit (%llu kB)",
                   (unsigned long long)limit_bytes >> 10);
        error_hint(err, "Select less, or raise the limit with SET temp_file_limit.");
        return false;
    }
    struct statvfs disk;
    if (used_bytes <= IN_MEMORY_BYTES || statvfs(dir, &disk) != 0 ||
        used_bytes <= (uint64_t)disk.f_bavail * disk.f_frsize)
        return true;
    error_fill(err, SQLSTATE_DISK_FULL, "the query would fill the disk of \"%s\"", dir);
    error_detail(err, "Its state and rows take %llu MB, which is more than is still free.",
                 (unsigned long long)used_bytes >> 20);
    return false;
}
