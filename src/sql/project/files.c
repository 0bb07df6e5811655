/* Finds and reads the files of definitions. */
#include <strings.h>
#include <sys/stat.h>

#include "freshet/base/files.h"
#include "loader.h"

typedef struct DocumentList {
    Arena *arena;
    Document *documents;
    size_t count;
    Error *err;
} DocumentList;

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

static bool read_file(DocumentList *files, const char *path)
{
    const Document *document = document_read(files->arena, path, false, files->err);
    if (document)
        *ARENA_PUSH(files->arena, files->documents, files->count) = *document;
    return document != NULL;
}

static bool read_folder(DocumentList *files, const char *folder)
{
    char **names;
    size_t count;
    bool ok = dir_list(files->arena, folder, &names, &count, files->err);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (size_t i = 0; ok && i < count; i++) {
        const char *path = arena_printf(files->arena, "%s%s%s", folder, slash, names[i]);
        if (is_definition_file(path) && !is_folder(path))
            ok = read_file(files, path);
    }
    return ok;
}

static bool read_path(DocumentList *files, const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return error_system(files->err, "cannot open \"%s\"", path);
    if (S_ISDIR(info.st_mode))
        return read_folder(files, path);
    if (is_definition_file(path))
        return read_file(files, path);
    error_fill(files->err, SQLSTATE_CONFIG_FILE_ERROR, "\"%s\" is not a file of definitions", path);
    error_hint(files->err, "Name a .conf file, a .sql file or a folder of them.");
    return false;
}

bool project_read_files(Arena *arena, const char *const *paths, size_t path_count,
                        Document **documents, size_t *count, Error *err)
{
    DocumentList files = { arena, *documents, *count, err };
    bool ok = true;
    for (size_t i = 0; ok && i < path_count; i++)
        ok = read_path(&files, paths[i]);
    *documents = files.documents;
    *count = files.count;
    return ok;
}
