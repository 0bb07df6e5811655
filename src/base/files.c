/* Reads files, and lists, creates, removes and syncs folders. */
#include "freshet/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "freshet/base/memory.h"

enum { READ_SIZE = 64 * 1024 };

bool file_read(Arena *arena, const char *path, size_t max_size, Bytes *contents, Error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_system(err, "cannot open \"%s\"", path);
    Buf text = { 0 };
    while (!feof(file) && !ferror(file) && text.len <= max_size)
        text.len += fread(buf_reserve(&text, READ_SIZE), 1, READ_SIZE, file);

    bool ok = true;
    if (ferror(file))
        ok = error_system(err, "cannot read \"%s\"", path);
    else if (text.len > max_size)
        ok = error_set(err, SQLSTATE_LIMIT_EXCEEDED, "\"%s\" is larger than the limit of %zu bytes",
                       path, max_size);
    else
        *contents = bytes_of(arena_string(arena, buf_bytes(&text)), text.len);
    buf_free(&text);
    fclose(file);
    return ok;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool dir_list(Arena *arena, const char *path, char ***names, size_t *count, Error *err)
{
    DIR *dir = opendir(path);
    if (!dir)
        return error_system(err, "cannot open folder \"%s\"", path);
    *names = NULL;
    *count = 0;
    for (struct dirent *entry; (entry = readdir(dir));) {
        if (entry->d_name[0] != '.')
            *ARENA_PUSH(arena, *names, *count) = arena_strdup(arena, entry->d_name);
    }
    closedir(dir);
    if (*names)
        qsort(*names, *count, sizeof **names, compare_names);
    return true;
}

bool dir_create(const char *path, Error *err)
{
    char *part = mem_strdup(path);
    size_t len = strlen(path);
    bool ok = true;
    for (size_t i = 1; ok && i <= len; i++) {
        if (path[i] != '/' && path[i] != '\0')
            continue;
        part[i] = '\0';
        if (mkdir(part, 0700) != 0 && errno != EEXIST)
            ok = error_system(err, "cannot create folder \"%s\"", part);
        part[i] = path[i];
    }
    free(part);
    return ok;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

bool dir_remove(const char *path, Error *err)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return error_system(err, "cannot remove \"%s\"", path);
    return true;
}

bool dir_sync(const char *path, Error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd >= 0 && fsync(fd) == 0) || error_system(err, "cannot sync folder \"%s\"", path);
    if (fd >= 0)
        close(fd);
    return ok;
}
