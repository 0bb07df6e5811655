/* Writes a recording of a range of a topic, or of a mirror in the newest checkpoint. */
#include "freshet/engine/recorder.h"

#include "checkpointed_source.h"
#include "freshet/base/log.h"
#include "freshet/base/progress.h"
#include "freshet/cdc/recording.h"
#include "freshet/cdc/schema_registry.h"

typedef struct Recorder {
    FILE *out;
    Buf line;
    uint64_t *count;
    uint64_t total;
    Progress progress;
    AvroFramer *framer;
} Recorder;

static bool write_line(Recorder *recorder, Error *err)
{
    enum { PROGRESS_INTERVAL_LINES = 1024 };
    if (*recorder->count % PROGRESS_INTERVAL_LINES == 0)
        progress_update(&recorder->progress,
                        (double)*recorder->count / (double)(recorder->total + 1), *recorder->count);
    bool ok = fwrite(recorder->line.data, recorder->line.len, 1, recorder->out) == 1;
    recorder->line.len = 0;
    return ok || error_system(err, "cannot write the recording");
}

static bool close_recorder(Recorder *recorder, bool ok)
{
    progress_clear(&recorder->progress);
    buf_free(&recorder->line);
    return ok;
}

static bool record_message(void *context, const Message *message, Error *err)
{
    Recorder *recorder = context;
    ++*recorder->count;
    return recording_put_message(recorder->framer, message, &recorder->line, err) &&
           write_line(recorder, err);
}

bool record_range(const Config *config, BlockingReader *reader, const TopicRange *range, FILE *out,
                  uint64_t *count, Error *err)
{
    const Coverage *coverage = &range->coverage;
    Registry *registry = registry_new(&(RegistryOptions){ .config = config->kafka.registry });
    Recorder recorder = { .out = out,
                          .count = count,
                          .total = offsets_distance(&coverage->from, &coverage->until),
                          .progress.label = "recording",
                          .framer = avro_framer_new(registry, coverage->partitions.only_topic) };
    recording_put_heading(range->source, coverage, &recorder.line);
    bool ok = write_line(&recorder, err) &&
              blocking_reader_read_mapped(reader, &coverage->partitions, &coverage->from,
                                          &coverage->until, record_message, &recorder, err);
    avro_framer_free(recorder.framer);
    registry_free(registry);
    return close_recorder(&recorder, ok);
}

static bool record_rows(Recorder *recorder, const Schema *schema, const Delta *rows, Arena *arena,
                        Error *err)
{
    Value *row = ARENA_NEW(arena, Value, schema->count);
    bool ok = true;
    for (size_t i = 0; ok && i < rows->count; i++) {
        delta_get(rows, i, row);
        for (int64_t copy = 0; ok && copy < rows->weights[i]; copy++) {
            ++*recorder->count;
            recording_put_row(schema, row, &recorder->line);
            ok = write_line(recorder, err);
        }
    }
    return ok;
}

static bool check_mirror_is_complete(const Source *source, Error *err)
{
    const char *name = source->def->name.display;
    if (doubt_holds(&source->doubts) && doubt_explain(&source->doubts, err)) {
        error_context(err, "source \"%s\"", name);
        return false;
    }
    if ((source_has_state(source) || source->topic.emptiness) && !source->errors.is_incomplete &&
        !source->repair.is_rereading && !source->position.has_skipped_offsets &&
        !doubt_holds(&source->doubts) && !compaction_holds(&source->compaction))
        return mirror_check_values(source->node.mirror, err);
    error_fill(err, SQLSTATE_WRONG_STATE, "no checkpoint holds a whole mirror of source \"%s\"",
               name);
    error_hint(
        err,
        "Run this where the worker's state folder is, once the worker has taken a checkpoint.");
    return false;
}

/* A recording cannot mark the values that are in doubt, so the user is warned now. */
static void warn_of_doubtful_values(const Source *source, Arena *arena)
{
    size_t width = source->def->schema.count;
    Error doubt = { 0 };
    if (!mirror_check_columns(source->node.mirror, memset(arena_alloc(arena, width), true, width),
                              &doubt))
        log_error(LOG_WARNING, &doubt, "source \"%s\"", source->def->name.display);
    error_clear(&doubt);
}

bool record_mirror(const Config *config, const SourceDef *def, FILE *out, uint64_t *count,
                   Error *err)
{
    CheckpointedSource saved;
    if (!checkpointed_source_open(&saved, config, def, err))
        return false;
    const Source *source = &saved.source;
    mirror_finish_pass(source->node.mirror);
    Arena scratch = { 0 };
    Recorder recorder = { .out = out,
                          .count = count,
                          .total = mirror_row_count(source->node.mirror),
                          .progress.label = "recording" };
    recording_put_heading(def,
                          &(Coverage){ .partitions = source->topic.partitions,
                                       .until = source->position.offsets,
                                       .time_ms = source->compaction.current_ms },
                          &recorder.line);
    bool ok = check_mirror_is_complete(source, err) && write_line(&recorder, err);
    if (ok)
        warn_of_doubtful_values(source, &saved.arena);
    for (MapCursor cursor = { 0 }; ok && !cursor.done; arena_reset(&scratch)) {
        Delta rows = mirror_scan(source->node.mirror, &cursor, DELTA_ROWS, &scratch);
        ok = record_rows(&recorder, &def->schema, &rows, &scratch, err);
    }
    ok = ok && store_check(source->node.store, err);
    arena_free(&scratch);
    checkpointed_source_close(&saved);
    return close_recorder(&recorder, ok);
}
