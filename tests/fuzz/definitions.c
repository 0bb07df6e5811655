/* A libFuzzer target: any bytes as a statement, as a .sql file and as a .conf file. */
#include <stdlib.h>

#include "freshet/sql/project.h"
#include "freshet/sql/statement.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as(Arena *arena, const Config *config, const char *path, Bytes text)
{
    Error err = { 0 };
    const Document *read = document_of(arena, path, text, &err);
    if (read) {
        Document document = *read;
        document.notices = &(Notices){ .arena = arena };
        Project *project = project_build(config, &document, 1, &err);
        if (!project && !error_is_set(&err))
            abort();
        project_free(project);
        error_clear(&err);
        Statement statement;
        if (statement_parse(arena, &document, &statement, &err) &&
            statement.kind == STATEMENT_CREATE)
            ddl_print(arena, &statement.raw_def);
    }
    error_clear(&err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena arena = { 0 };
    Config config;
    Error err = { 0 };
    config_load(&arena, NULL, &config, &err);
    read_as(&arena, &config, "fuzz.sql", bytes_of(data, size));
    read_as(&arena, &config, "fuzz.conf", bytes_of(data, size));
    arena_free(&arena);
    return 0;
}
