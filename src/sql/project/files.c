/* Finds and reads the files of definitions. */
#include <strings.h>
#include <sys/stat.h>

#include "freshet/base/files.h"
#include "loader.h"

typedef struct Shelf {
    Arena *arena;
    Document *documents;
    size_t count;
    Error *err;
} Shelf;

static bool ends_with(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

bool is_conf_file(const char *path)
{
    return ends_with(path, ".conf");
}

static bool is_definition_file(const char *path)
{
    return is_conf_file(path) || ends_with(path, ".sql");
}

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static bool read_file(Shelf *shelf, const char *path)
{
    const Document *document = document_read(shelf->arena, path, false, shelf->err);
    if (document)
        *ARENA_PUSH(shelf->arena, shelf->documents, shelf->count) = *document;
    return document != NULL;
}

static bool read_folder(Shelf *shelf, const char *folder)
{
    char **names;
    size_t count;
    bool ok = dir_list(shelf->arena, folder, &names, &count, shelf->err);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (size_t i = 0; ok && i < count; i++) {
        const char *path = arena_printf(shelf->arena, "%s%s%s", folder, slash, names[i]);
        if (is_definition_file(path) && !is_folder(path))
            ok = read_file(shelf, path);
    }
    return ok;
}

static bool read_path(Shelf *shelf, const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return error_system(shelf->err, "cannot open \"%s\"", path);
    if (S_ISDIR(info.st_mode))
        return read_folder(shelf, path);
    if (is_definition_file(path))
        return read_file(shelf, path);
    error_fill(shelf->err, SQLSTATE_CONFIG_FILE_ERROR, "\"%s\" is not a file of definitions", path);
    error_hint(shelf->err, "Name a .conf file, a .sql file or a folder of them.");
    return false;
}

bool project_read_files(Arena *arena, const char *const *paths, size_t path_count,
                        Document **documents, size_t *count, Error *err)
{
    Shelf shelf = { arena, *documents, *count, err };
    bool ok = true;
    for (size_t i = 0; ok && i < path_count; i++)
        ok = read_path(&shelf, paths[i]);
    *documents = shelf.documents;
    *count = shelf.count;
    return ok;
}
