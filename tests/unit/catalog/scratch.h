/* This cmocka fixture runs each test in an empty folder, and gives it an arena and an error. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#include "freshet/base/files.h"
#include "freshet/base/memory.h"

typedef struct Scratch {
    Arena arena;
    Error err;
    char *folder;
} Scratch;

static inline int scratch_setup(void **state)
{
    Scratch *scratch = *state = MEM_NEW(Scratch, 1);
    scratch->folder = arena_strdup(&scratch->arena, P_tmpdir "/freshet-test-XXXXXX");
    return mkdtemp(scratch->folder) ? chdir(scratch->folder) : -1;
}

static inline int scratch_teardown(void **state)
{
    Scratch *scratch = *state;
    bool ok = chdir("/") == 0 && dir_remove(scratch->folder, &scratch->err);
    error_clear(&scratch->err);
    arena_free(&scratch->arena);
    free(scratch);
    return ok ? 0 : -1;
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

static inline void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

/* Returns everything that the user would see of the error, and clears the error. */
static inline const char *take_error(Scratch *scratch)
{
    assert_true(error_is_set(&scratch->err));
    Buf text = { 0 };
    error_format(&scratch->err, &text);
    const char *shown =
        arena_printf(&scratch->arena, "%s [%s]\n%s", buf_str(&text), scratch->err.sqlstate,
                     scratch->err.excerpt ? scratch->err.excerpt : "");
    buf_free(&text);
    error_clear(&scratch->err);
    return shown;
}

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in: %s", part, text);
}
