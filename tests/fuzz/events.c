/* A libFuzzer target: any bytes as an event file, JSON or Avro. The decoder's paths must agree. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "freshet/cdc/decoder.h"
#include "freshet/cdc/event_file.h"
#include "freshet/sql/project.h"

#define COLUMNS                                                                                    \
    "g text, v int, b boolean, f float8, p numeric(10,2), n numeric, d date, t time,"              \
    "ts timestamp, tz timestamptz, i interval, u uuid, j jsonb, y bytea, a int[], c char(3))"      \
    "WITH (optional_columns = 'g, v, b, f, p, n, d, t, ts, tz, i, u, j, y, a, c'"

static const char definitions[] =
    "CREATE SOURCE keyed (id int PRIMARY KEY, " COLUMNS ");"
    "CREATE SOURCE keyless (id int, " COLUMNS ");"
    "CREATE SOURCE flat (id int PRIMARY KEY, " COLUMNS ", envelope = 'flat');";

enum { PATH_COUNT = DECODER_FULL_SCAN + 1 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const Project *sources(void)
{
    static Arena arena;
    static Config config;
    static Project *project;
    Error err = { 0 };
    if (!project && config_load(&arena, NULL, &config, &err))
        project = project_build(
            &config, &(Document){ .path = "fuzz.sql", .text = bytes_str(definitions) }, 1, &err);
    if (!project)
        abort();
    return project;
}

static void decode_on_all_paths(Decoder *const *decoders, Message message)
{
    Arena arena = { 0 };
    message.key = arena_copy(&arena, message.key);
    message.value = arena_copy(&arena, message.value);
    Event events[PATH_COUNT];
    bool ok[PATH_COUNT];
    for (size_t i = 0; i < PATH_COUNT; i++) {
        Error err = { 0 };
        ok[i] = decoder_decode(decoders[i], &message, &arena, &events[i], &err);
        if (ok[i] == error_is_set(&err) || ok[i] != ok[0])
            abort();
        if (ok[i] && (events[i].op != events[0].op || !bytes_equal(events[i].key, events[0].key) ||
                      !bytes_equal(events[i].row, events[0].row)))
            abort();
        error_clear(&err);
    }
    arena_free(&arena);
}

static void read_file(const char *path, const SourceDef *source)
{
    Decoder *decoders[PATH_COUNT];
    for (size_t i = 0; i < PATH_COUNT; i++)
        decoders[i] = decoder_new(source, (DecoderOptions){ .path = (DecoderPath)i });
    Error err = { 0 };
    EventFile *file = event_file_open(path, &err);
    /* A few bytes of Avro can stand for any number of empty records. */
    Message message;
    for (int left = 100; file && left > 0 && event_file_next(file, &message, &err); left--)
        decode_on_all_paths(decoders, message);
    if (file)
        event_file_close(file);
    for (size_t i = 0; i < PATH_COUNT; i++)
        decoder_free(decoders[i]);
    error_clear(&err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("events", 0);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    for (size_t i = 0; i < sources()->source_count; i++)
        read_file(path, &sources()->sources[i]);
    close(fd);
    return 0;
}
