/* Tests that a queue with several threads gives exactly what one decoder gives. */
#include "unit/cdc/fixture.h"

#include <inttypes.h>

#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/decode_queue.h"
#include "support/random.h"

typedef struct Topic {
    Fixture *fixture;
    Message *messages;
    size_t count;

    Decoder *decoder;
    Buf outcome;       /* of the jobs that are finished */
    size_t waits_at;   /* the job with this first message waits once; 0 for none */
    size_t ahead_used; /* how many messages were not decoded in their turn */
    atomic_bool is_done;
    Wakeup wakeup;
} Topic;

typedef struct TestJob {
    DecodeJob job;
    Topic *topic;
    size_t first, end;
    bool is_ahead;
    Buf outcome;
} TestJob;

static bool run_header(const void *record, size_t index, Header *out)
{
    (void)record;
    *out = (Header){ bytes_str("__debezium.context.runId"), bytes_str("0197-2a") };
    return index == 0;
}

/* The texts have ' in place of ". */
static void add(Topic *topic, const char *key, const char *value)
{
    static const MessageClass class = { .header = run_header };
    Arena *arena = &topic->fixture->arena;
    char *texts[] = { arena_strdup(arena, key), arena_strdup(arena, value) };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        for (char *quote = texts[i]; (quote = strchr(quote, '\''));)
            *quote = '"';
    *ARENA_PUSH(arena, topic->messages, topic->count) =
        (Message){ .key = bytes_str(texts[0]), .value = bytes_str(texts[1]), .class = &class };
}

static void describe(const Topic *topic, Decoder *decoder, size_t first, size_t end, Buf *out)
{
    Arena arena = { 0 };
    for (size_t i = first; i < end; i++) {
        Event event;
        Error err = { 0 };
        if (decoder_decode(decoder, &topic->messages[i], &arena, &event, &err))
            buf_printf(out, "%d %d %" PRIx64 " %s%s %s", event.op, event.kafka_key,
                       hash_bytes(event.row, hash_bytes(event.key, 0)), event.run ? "run" : "",
                       event.defaulted ? "defaulted" : "", event.table ? event.table->name : "");
        else
            error_format(&err, out);
        buf_put_byte(out, '\n');
        error_clear(&err);
    }
    arena_free(&arena);
}

static void put_drift(const Decoder *decoder, Buf *out)
{
    buf_printf(out, "%s\n", decoder_drift(decoder) ? decoder_drift(decoder) : "no drift");
}

static void decode(DecodeJob *decode_job, Decoder *decoder, bool is_ahead)
{
    TestJob *job = (TestJob *)decode_job;
    job->is_ahead = is_ahead;
    job->outcome.len = 0;
    describe(job->topic, decoder, job->first, job->end, &job->outcome);
}

static bool accept(const DecodeJob *job)
{
    (void)job;
    return true;
}

static void discard(DecodeJob *job)
{
    buf_free(&((TestJob *)job)->outcome);
    free(job);
}

static JobOutcome finish(DecodeJob *decode_job)
{
    TestJob *job = (TestJob *)decode_job;
    Topic *topic = job->topic;
    if (job->first && job->first == topic->waits_at) {
        topic->waits_at = 0;
        return JOB_WAITS;
    }
    buf_put_bytes(&topic->outcome, buf_bytes(&job->outcome));
    put_drift(topic->decoder, &topic->outcome);
    topic->ahead_used += job->is_ahead ? job->end - job->first : 0;
    topic->is_done = job->end == topic->count;
    discard(decode_job);
    return topic->is_done ? JOB_LAST : JOB_DONE;
}

static DecodeQueue *start_jobs(Topic *topic, ThreadPool *pool, size_t job_size)
{
    static const DecodeJobClass class = { decode, accept, finish, discard };
    wakeup_init(&topic->wakeup);
    topic->decoder = decoder_new(&topic->fixture->source, (DecoderOptions){ 0 });
    topic->outcome.len = topic->ahead_used = 0;
    topic->is_done = false;
    DecodeQueue *queue =
        decode_queue_new(&(DecodeQueueOptions){ &class, topic->decoder, pool, &topic->wakeup });
    for (size_t first = 0; first < topic->count; first += job_size) {
        TestJob *job = MEM_NEW(TestJob, 1);
        *job =
            (TestJob){ .topic = topic, .first = first, .end = MIN(first + job_size, topic->count) };
        decode_queue_push(queue, &job->job, false);
    }
    return queue;
}

static void end_jobs(Topic *topic, DecodeQueue *queue)
{
    decode_queue_free(queue);
    decoder_free(topic->decoder);
    wakeup_destroy(&topic->wakeup);
}

/* Afterwards `outcome` has a line for each message, and the drift after each job. */
static void compare(Topic *topic, size_t threads, size_t job_size)
{
    Buf expected = { 0 };
    Decoder *decoder = decoder_new(&topic->fixture->source, (DecoderOptions){ 0 });
    for (size_t first = 0; first < topic->count; first += job_size) {
        describe(topic, decoder, first, MIN(first + job_size, topic->count), &expected);
        put_drift(decoder, &expected);
    }
    decoder_free(decoder);

    ThreadPool *pool = thread_pool_new(threads);
    DecodeQueue *queue = start_jobs(topic, pool, job_size);
    for (bool is_paused; !(is_paused = decode_queue_is_paused(queue)) || !topic->is_done;) {
        if (is_paused)
            decode_queue_resume(queue);
        else
            wakeup_wait(&topic->wakeup, NEVER_MS);
    }
    end_jobs(topic, queue);
    thread_pool_free(pool);
    assert_true(bytes_equal(buf_bytes(&topic->outcome), buf_bytes(&expected)));
    assert_int_equal(topic->ahead_used > 0, threads > 1);
    buf_free(&expected);
}

static void assert_outcome_has(Topic *topic, const char *words)
{
    if (!strstr(buf_str(&topic->outcome), words))
        fail_msg("no <%s> in the outcome", words);
}

static void topic_free(Topic *topic)
{
    buf_free(&topic->outcome);
    fixture_free(topic->fixture);
}

static void add_insert(Topic *topic, const char *key, const char *row, const char *table)
{
    add(topic, key,
        arena_printf(&topic->fixture->arena, "{'op':'c','after':{%s},'source':{'table':'%s'}}", row,
                     table));
}

static void what_earlier_messages_show_is_kept(void **state)
{
    (void)state;
    Topic topic = { .fixture = fixture_new("id int4 key; n int4") };
    for (size_t i = 0; i < 3000; i++) {
        if (i % 50 == 10) /* an error until a key has had the column */
            add_insert(&topic, "", "'n':1", "a");
        else if (i % 50 == 20 && i > 500) /* a delete until such a key has named another row */
            add(&topic, "5", "");
        else if (i == 1000)
            add_insert(&topic, "5", "'id':6,'n':1", "a");
        else if (i == 1500)
            add_insert(&topic, "{'id':1}", "'id':1,'n':1,'note':1", "a");
        else
            add_insert(&topic, i < 500 ? "" : "{'id':1}", "'id':1,'n':1", i == 2000 ? "b" : "a");
    }
    for (size_t job_size = 1; job_size < 100; job_size = 3 * job_size + 1)
        compare(&topic, 7, job_size);
    assert_outcome_has(&topic, "is missing from \"after\"");
    assert_outcome_has(&topic, "not declared: \"note\"; missing from some events: \"note\"");
    topic_free(&topic);
}

#define SCHEMA(column)                                                                             \
    "'schema':{'type':'struct','fields':[{'field':'after','type':'struct','fields':[" column "]}]" \
    "}"
#define TIMESTAMP(unit) "{'field':'at','type':'int64','name':'io.debezium.time." unit "Timestamp'}"

static void a_tombstone_goes_by_the_envelope_before_it(void **state)
{
    (void)state;
    static const char *const values[] = {
        "{" SCHEMA(TIMESTAMP("")) ",'payload':{'op':'c','after':{'at':5000}}}",
        "{" SCHEMA(TIMESTAMP("Micro")) ",'payload':{'op':'c','after':{'at':5000}}}",
        "{" SCHEMA(TIMESTAMP("Nano")) ",'payload':{'op':'bad','after':{'at':5000}}}",
        "",
        "",
    };
    Topic topic = { .fixture = fixture_new("at timestamp key") };
    Random random = { 1 };
    for (size_t i = 0; i < 600; i++)
        add(&topic, "{'at':5000}", values[random_below(&random, COUNT_OF(values))]);
    for (size_t job_size = 1; job_size < 5; job_size++)
        compare(&topic, 4, job_size);
    topic_free(&topic);
}

static void headers_are_read_for_the_same_events(void **state)
{
    (void)state;
    enum { PROOFS = 1 << 16 };
    Topic topic = { .fixture = fixture_new("n int4; id int4 key") };
    add(&topic, "", "{'op':'c','after':{'id':1,'n':1},'source':{'snapshot':null,'lsn':1}}");
    add(&topic, "",
        "{" SCHEMA(
            "{'field':'n','type':'int32','optional':true,'default':7}") ",'payload':"
                                                                        "{'op':'r','after':{'id':1,"
                                                                        "'n':7},'source':{'"
                                                                        "snapshot':'true'}}}");
    for (size_t i = 0; i < PROOFS + 9000; i++) {
        Message message = topic.messages[i == 700 || i == PROOFS + 6000];
        *ARENA_PUSH(&topic.fixture->arena, topic.messages, topic.count) = message;
    }
    compare(&topic, 4, 500);
    size_t runs = 0;
    for (size_t i = 0; i + 3 < topic.outcome.len; i++)
        runs += topic.outcome.data[i] == 'r' && topic.outcome.data[i + 1] == 'u';
    assert_int_equal(runs, 2 + 701 + PROOFS + 3000);
    topic_free(&topic);
}

static void a_job_can_wait_and_jobs_can_be_discarded(void **state)
{
    (void)state;
    Topic topic = { .fixture = fixture_new("id int4 key") };
    for (int i = 0; i < 500; i++)
        add_insert(&topic, "", arena_printf(&topic.fixture->arena, "'id':%d", i), "a");
    for (size_t threads = 1; threads < 4; threads++) {
        topic.waits_at = 100;
        compare(&topic, threads, 10);
        assert_int_equal(topic.waits_at, 0);

        ThreadPool *pool = thread_pool_new(threads);
        topic.waits_at = 400;
        end_jobs(&topic, start_jobs(&topic, pool, 10));
        assert_false(topic.is_done);
        thread_pool_free(pool);
    }
    topic_free(&topic);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_earlier_messages_show_is_kept),
        cmocka_unit_test(a_tombstone_goes_by_the_envelope_before_it),
        cmocka_unit_test(headers_are_read_for_the_same_events),
        cmocka_unit_test(a_job_can_wait_and_jobs_can_be_discarded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
