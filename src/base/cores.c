/*
 * A cgroup's folder is found from two files. /proc/self/cgroup gives its path in each hierarchy,
 * and /proc/self/mountinfo says which part of a hierarchy is mounted where. A container usually has
 * only its own part. A file that is missing or cannot be understood sets no limit.
 */
#include "freshet/base/cores.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "freshet/base/files.h"

enum { MAX_FILE_BYTES = 16 << 20, MAX_CPUS = 8192 };

/* Returns "" if the file cannot be read. */
static char *read_text(Arena *arena, const char *folder, const char *name)
{
    Error err = { 0 };
    Bytes text = bytes_str("");
    file_read(arena, arena_printf(arena, "%s/%s", folder, name), MAX_FILE_BYTES, &text, &err);
    error_clear(&err);
    return arena_string(arena, text);
}

static bool lists_cpu(Arena *arena, const char *controllers)
{
    return strstr(arena_printf(arena, ",%s,", controllers), ",cpu,") != NULL;
}

/* A line is "ID:CONTROLLERS:PATH". Version 2 lists no controllers. */
static const char *find_own_path(Arena *arena, const char *root, bool is_v2)
{
    char *text = read_text(arena, root, "proc/self/cgroup");
    for (char *line; (line = strsep(&text, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (is_v2 ? !*controllers : lists_cpu(arena, controllers)))
            return line;
    }
    return NULL;
}

/* Without a quota, version 2 has "max" in place of the number, and version 1 has -1. */
static size_t read_quota(Arena *arena, const char *folder, bool is_v2)
{
    char *rest;
    long long quota_us =
        strtoll(read_text(arena, folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us"), &rest, 10);
    long long period_us =
        strtoll(is_v2 ? rest : read_text(arena, folder, "cpu.cfs_period_us"), NULL, 10);
    return quota_us > 0 && period_us > 0 ? (size_t)((quota_us - 1) / period_us) + 1 : SIZE_MAX;
}

/* Takes a path from a line of mountinfo, where a space is written \040. "/" becomes "". */
static const char *take_path(char **fields)
{
    char *path = strsep(fields, " "), *to = path;
    if (!path || strcmp(path, "/") == 0)
        return "";
    for (const char *from = path; *from; to++) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')
                               : *from);
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
    return path;
}

/* A line is "ID PARENT DEVICE MOUNTED_PART MOUNT_POINT ... - TYPE SOURCE OPTIONS". */
static size_t quota_of_mount(Arena *arena, const char *root, char *line)
{
    bool is_v2 = strstr(line, " - cgroup2 ") != NULL;
    if (!is_v2 && !(strstr(line, " - cgroup ") && lists_cpu(arena, strrchr(line, ' ') + 1)))
        return SIZE_MAX;
    for (int i = 0; i < 3; i++)
        strsep(&line, " ");
    const char *part = take_path(&line);
    const char *mount_point = take_path(&line);
    const char *own = find_own_path(arena, root, is_v2);
    size_t len = strlen(part);
    if (!own || strncmp(own, part, len) != 0 || (own[len] && own[len] != '/'))
        return SIZE_MAX;

    char *folder = arena_printf(arena, "%s%s%s", root, mount_point, own + len);
    char *below_mount = folder + strlen(root) + strlen(mount_point);
    size_t least = read_quota(arena, folder, is_v2);
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        size_t quota = read_quota(arena, folder, is_v2);
        least = MIN(least, quota);
    }
    return least;
}

size_t cores_of_quota(const char *root)
{
    Arena arena = { 0 };
    size_t least = SIZE_MAX;
    char *mounts = read_text(&arena, root, "proc/self/mountinfo");
    for (char *line; (line = strsep(&mounts, "\n"));) {
        size_t quota = quota_of_mount(&arena, root, line);
        least = MIN(least, quota);
    }
    arena_free(&arena);
    return least;
}

size_t cores_available(void)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) != 0)
        return 1;
    size_t count = (size_t)CPU_COUNT_S(sizeof mask, mask), quota = cores_of_quota("");
    return MIN(count, quota);
}
