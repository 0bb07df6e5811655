/* Tests that a file gives the same events, lines, offsets and errors with any number of threads. */
#include "engine/replay/decoding.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "freshet/base/hash.h"
#include "unit/cdc/fixture.h"

enum { EVENT_COUNT = 3 * JOB_EVENTS + 2000 };

typedef struct Listing {
    Buf text;
    size_t count, largest_chunk;
} Listing;

static bool list_chunk(void *context, EventChunk *chunk, Error *err)
{
    Listing *listing = context;
    for (size_t i = 0, skipped = 0; i < chunk->count + chunk->has_bad_message; i++) {
        const Event *event = &chunk->events[i];
        TopicPartition place = partition_map_get(&chunk->partitions, (size_t)event->partition);
        bool is_skipped = skipped < chunk->skipped_count && chunk->skipped[skipped].index == i;
        buf_printf(&listing->text, "%" PRIu64 " %s %d %" PRId64 " %" PRIx64 " %s\n",
                   chunk->line_base + chunk->lines[i], place.topic ? place.topic : "",
                   place.partition, event->offset, hash_bytes(event->row, 0),
                   is_skipped ? chunk->skipped[skipped++].cause.message : "");
    }
    listing->count += chunk->count;
    listing->largest_chunk = MAX(listing->largest_chunk, chunk->count);
    error_move(err, &chunk->error);
    return !error_is_set(err);
}

static Listing list_file(const ChunkFormat *format, size_t threads)
{
    Listing listing = { 0 };
    Error err = { 0 };
    Decoding decoding = { *format, decoder_new(format->source, (DecoderOptions){ 0 }),
                          thread_pool_new(threads), list_chunk, &listing };
    EventFile *file = event_file_open(format->path, &err);
    assert_non_null(file);
    if (!decoding_read_file(&decoding, file, &err))
        error_format(&err, &listing.text);
    error_clear(&err);
    event_file_close(file);
    thread_pool_free(decoding.pool);
    decoder_free(decoding.decoder);
    return listing;
}

typedef void LineWriter(FILE *file, int number);

typedef struct FileCase {
    LineWriter *write;
    size_t count;       /* of the events that it gives */
    const char *ending; /* of the listing */
    bool has_topics, is_strict;
} FileCase;

static void check(FileCase test)
{
    char path[] = P_tmpdir "/freshet-events-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    for (int i = 0; i < EVENT_COUNT; i++)
        test.write(file, i);
    assert_int_equal(fclose(file), 0);
    Fixture *fixture = fixture_new("id int4 key");
    fixture->source.envelope = ENVELOPE_FLAT;
    fixture->source.tolerates_errors = !test.is_strict;
    ChunkFormat format = { &fixture->source, .path = path, .partitions.is_set = test.has_topics };

    Listing one = list_file(&format, 1), several = list_file(&format, 5);
    unlink(path);
    assert_int_equal(several.count, test.count);
    assert_true(several.largest_chunk > one.largest_chunk);
    assert_true(bytes_equal(buf_bytes(&several.text), buf_bytes(&one.text)));
    assert_non_null(strstr(buf_str(&one.text) + one.text.len - 200, test.ending));
    buf_free(&one.text);
    buf_free(&several.text);
    fixture_free(fixture);
}

static void write_line(FILE *file, int number)
{
    fprintf(file, number == 11000 ? "{\"id\":%d}\t{\"id\":}\n" : "\t{\"id\":%d,\"padding\":0}\n",
            number);
}

static void lines_are_numbered_throughout(void **state)
{
    (void)state;
    check((FileCase){ write_line, EVENT_COUNT, .ending = "\n14288  0 14287 " });
    check((FileCase){ write_line, 11000, .ending = "\n11001  0 11000 ", .is_strict = true });
}

/* An array begins in the middle, and is never closed. */
static void write_pretty(FILE *file, int number)
{
    fprintf(file, "%s{\r\n  \"id\": %d,\r\n  \"padding\": 0\r\n}%s\r\n", number == 7000 ? "[" : "",
            number, number >= 7000 ? "," : "");
}

static void write_with_comments(FILE *file, int number)
{
    fprintf(file, "# the next event is number %d\r\r{\"id\":%d}\r", number, number);
}

static void an_entry_need_not_be_a_line(void **state)
{
    (void)state;
    check((FileCase){ write_pretty, EVENT_COUNT, .ending = ":28001: the file ends before" });
    check((FileCase){ write_with_comments, EVENT_COUNT, .ending = "\n42864  0 14287 " });
}

/* A few lines give no offset of their own. */
static void write_kcat(FILE *file, int number)
{
    if (number % 9000 == 100)
        fprintf(file, "{\"id\":%d}\n", number);
    else
        fprintf(file,
                "{\"topic\":\"t%d\",\"partition\":%d,\"offset\":%d,\"key\":{\"id\":1},"
                "\"payload\":{\"id\":1}}\n",
                number / 3000, number % 2, 2 * number);
}

static void messages_may_give_their_own_places(void **state)
{
    (void)state;
    check((FileCase){ write_kcat, EVENT_COUNT, "\n14288 t4 1 28574 ", .has_topics = true });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_numbered_throughout),
        cmocka_unit_test(an_entry_need_not_be_a_line),
        cmocka_unit_test(messages_may_give_their_own_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
