/* Expands placeholders from the environment, and from files of KEY=value lines. */
#include "freshet/catalog/placeholder.h"

#include <stdlib.h>

#include "freshet/catalog/http.h"

#define ENV_PREFIX "${env:"
#define FILE_PREFIX "${file:"

const char *path_beside(Arena *arena, const char *base_file, const char *path)
{
    const char *slash = base_file ? strrchr(base_file, '/') : NULL;
    if (path[0] == '/' || !slash)
        return arena_strdup(arena, path);
    return arena_printf(arena, "%.*s/%s", (int)(slash - base_file), base_file, path);
}

static bool put_variable(const char *name, Buf *out, Error *err)
{
    const char *value = getenv(name);
    if (!value) {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "environment variable \"%s\" is not set", name);
        error_hint(err, "Export it before starting Freshet.");
        return false;
    }
    buf_put_str(out, value);
    return true;
}

/* If a key occurs several times the last one wins, as in a Java properties file. */
static const char *find_value(const char *lines, const char *key)
{
    const char *value = NULL;
    size_t key_len = strlen(key);
    for (const char *at = lines; *at; at += strcspn(at, "\n")) {
        at += strspn(at, " \t\r\n");
        if (strncmp(at, key, key_len) != 0)
            continue;
        const char *sign = at + key_len + strspn(at + key_len, " \t");
        if (*sign == '=' || *sign == ':')
            value = sign + 1 + strspn(sign + 1, " \t");
    }
    return value;
}

static bool put_file_value(Arena *arena, const char *worker_file, char *argument, Buf *out,
                           Error *err)
{
    char *colon = strrchr(argument, ':');
    if (!colon || colon == argument || !colon[1]) {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "a file placeholder needs a path and a key");
        error_hint(err, "Write ${file:PATH:KEY}.");
        return false;
    }
    *colon = '\0';
    const char *key = colon + 1;
    const char *path = path_beside(arena, worker_file, argument);
    const Document *file = document_read(arena, path, true, err);
    if (!file) {
        if (err->place) /* that error's message would quote bytes of the file */
            error_fill(err, SQLSTATE_INVALID_CHARACTER, "\"%s\" is not a UTF-8 text file", path);
        return false;
    }
    const char *value = find_value(document_span(file).text, key);
    if (!value) {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "\"%s\" has no key \"%s\"", path, key);
        error_hint(err, "Add the line %s=VALUE to it.", key);
        return false;
    }
    buf_put(out, value, strcspn(value, "\r\n"));
    return true;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/*
 * `written` is the text between the braces. The error does not reveal whether the variable or file
 * exists.
 */
static bool check_allowed(const HttpConfig *http, Bytes written, Error *err)
{
    for (size_t i = 0; http && i < http->allowed_placeholder_count; i++) {
        if (bytes_equal(written, bytes_str(http->allowed_placeholders[i])))
            return true;
    }
    error_fill(err, SQLSTATE_INSUFFICIENT_PRIVILEGE,
               "a definition that comes over HTTP may not use ${%.*s}", BYTES_ARGS(written));
    error_hint(err, "The worker file lists those that it may, in http.allowed_placeholders.");
    return false;
}

/* Expands the placeholder at `*at`, and moves past it. */
static bool put_placeholder(Arena *arena, const Config *config, bool trusted, const char **at,
                            Buf *out, Error *err)
{
    bool from_env = starts_with(*at, ENV_PREFIX);
    const char *start = *at + strlen(from_env ? ENV_PREFIX : FILE_PREFIX);
    /* Stopping at "=" keeps the rest of a conninfo out of the error for a forgotten brace. */
    size_t len = strcspn(start, "}=");
    if (start[len] != '}') {
        error_fill(err, SQLSTATE_CONFIG_FILE_ERROR, "unterminated placeholder");
        error_hint(err, "Write ${env:NAME} or ${file:PATH:KEY}.");
        return false;
    }
    const char *inside = *at + strlen("${");
    if (!trusted &&
        !check_allowed(config->http, bytes_of(inside, (size_t)(start - inside) + len), err))
        return false;
    char *argument = arena_string(arena, bytes_of(start, len));
    *at = start + len + 1;
    return from_env ? put_variable(argument, out, err)
                    : put_file_value(arena, config->path, argument, out, err);
}

const char *placeholders_expand(Arena *arena, const Config *config, bool trusted, const char *text,
                                Error *err)
{
    Arena scratch = { 0 };
    Buf out = { 0 };
    bool ok = true;
    for (const char *at = text; ok && *at;) {
        size_t offset = (size_t)(at - text);
        if (!starts_with(at, ENV_PREFIX) && !starts_with(at, FILE_PREFIX)) {
            buf_put_byte(&out, (uint8_t)*at++);
            continue;
        }
        ok = put_placeholder(&scratch, config, trusted, &at, &out, err);
        if (!ok)
            err->position = offset + 1;
        arena_reset(&scratch);
    }
    const char *expanded = ok ? arena_string(arena, buf_bytes(&out)) : NULL;
    buf_free(&out);
    arena_free(&scratch);
    return expanded;
}

void placeholders_redact_error(const char *name, Error *err)
{
    Error cause = { 0 };
    error_move(&cause, err);
    error_fill(err, cause.sqlstate, "invalid value for %s after expanding its placeholders", name);
    if (cause.hint)
        error_hint(err, "%s", cause.hint);
    error_clear(&cause);
}
