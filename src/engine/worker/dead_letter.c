/*
 * Only a reject's place is kept, so the message itself is read again from its topic.
 *
 * Kafka refuses records a batch at a time. So those that it refuses are sent once more, each by
 * itself. For one that it refuses even then, a short record tells where the event is.
 */
#include "dead_letter.h"

#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/browser.h"
#include "freshet/kafka/producer.h"

enum {
    MAILING_SIZE = 4096,
    NEAR = 2048, /* offsets between two rejects that one read passes over */
    RETRY_MS = 5000,
    SHORT_CAUSE_BYTES = 200,
};

struct Postman {
    const Config *config;
    Wakeup *wakeup;
    atomic_bool stop;
    Browser *browser;
    Producer *producer;
    size_t turn; /* the feed to look at first */
    int64_t retry_ms;

    /* The mailing under way. */
    bool running;
    atomic_bool finished;
    pthread_t thread;
    Arena arena;
    const char *prefix, *name, *topic, *dead_letter_topic;
    uint64_t first;
    size_t total;
    Reject *rejects; /* of the present pass */
    bool *refused;   /* for each of them */
    size_t count;
    size_t next;     /* to be found */
    bool one_by_one; /* the second pass */
    Error error;
};

static int compare_places(const void *left, const void *right)
{
    const Reject *a = left, *b = right;
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool flush(Postman *postman, Error *err)
{
    return producer_commit(postman->producer, err) && producer_begin(postman->producer, err);
}

static bool send_letter(Postman *postman, const Reject *reject, const Message *message,
                        const Header *extra, bool *refused, Error *err)
{
    Arena arena = { 0 };
    const char *const context[][2] = {
        { "topic", postman->topic },
        { "partition", arena_printf(&arena, "%d", reject->partition) },
        { "offset", arena_printf(&arena, "%lld", (long long)reject->offset) },
        { "connector.name", postman->name },
        { "task.id", "0" },
        { "stage", reject->was_decoded ? "TASK_PUT" : "VALUE_CONVERTER" },
        { "class.name", "Source" },
        { "exception.class.name", "org.apache.kafka.connect.errors.DataException" },
        { "exception.message", reject->cause },
        { "exception.stacktrace", reject->cause },
    };
    Header *headers = NULL;
    size_t count = 0;
    for (Header header; message_header_at(message, count, &header);)
        *ARENA_PUSH(&arena, headers, count) = header;
    for (size_t i = 0; i < COUNT_OF(context); i++)
        *ARENA_PUSH(&arena, headers, count) =
            (Header){ bytes_str(arena_printf(&arena, "__connect.errors.%s", context[i][0])),
                      bytes_str(context[i][1]) };
    if (extra)
        *ARENA_PUSH(&arena, headers, count) = *extra;
    Outgoing letter = { .topic = postman->dead_letter_topic,
                        .key = message->key,
                        .value = message->value,
                        .headers = headers,
                        .header_count = count,
                        .time_ms = message_time_ms(message),
                        .refused = refused };
    bool ok = producer_send(postman->producer, &letter, err);
    arena_free(&arena);
    return ok;
}

/* Its key is the event's place, since a compacted topic takes no record without a key. */
static bool send_reference(Postman *postman, const Reject *reject, const Message *message,
                           Error *err)
{
    Arena *arena = &postman->arena;
    Reject brief = *reject;
    size_t len = strnlen(reject->cause, SHORT_CAUSE_BYTES);
    while (len && (reject->cause[len] & 0xc0) == 0x80) /* not within a UTF-8 character */
        len--;
    brief.cause = arena_string(arena, bytes_of(reject->cause, len));
    const char *place = arena_printf(arena, "%s:%d:%lld", postman->topic, reject->partition,
                                     (long long)reject->offset);
    size_t size = message->key.len + message->value.len;
    Header omitted = { bytes_str("freshet.omitted.bytes"),
                       bytes_str(arena_printf(arena, "%zu", size)) };
    Message reference = { .key = bytes_str(place), .value = bytes_str(place) };
    if (!send_letter(postman, &brief, &reference, &omitted, NULL, err) || !flush(postman, err))
        return false;
    log_write(LOG_WARNING,
              "source \"%s\": dead-letter topic \"%s\" refuses the event of %zu bytes at topic "
              "\"%s\" partition %d offset %lld, so only its place and cause were sent; see that "
              "topic's max.message.bytes, cleanup.policy and limits on timestamps",
              postman->name, postman->dead_letter_topic, size, postman->topic, reject->partition,
              (long long)reject->offset);
    return true;
}

static bool forward(Postman *postman, const Reject *reject, const Message *message, Error *err)
{
    bool *refused = &postman->refused[reject - postman->rejects];
    *refused = false;
    if (!send_letter(postman, reject, message, NULL, refused, err))
        return false;
    return !postman->one_by_one ||
           (flush(postman, err) && (!*refused || send_reference(postman, reject, message, err)));
}

/* Sends the next rejects up to this place. One that Kafka no longer has goes without its content.
 */
static bool forward_up_to(Postman *postman, const Reject *place, const Message *message, Error *err)
{
    for (; postman->next < postman->count; postman->next++) {
        const Reject *reject = &postman->rejects[postman->next];
        int order = compare_places(reject, place);
        if (order > 0)
            break;
        if (!forward(postman, reject, order == 0 && message ? message : &(Message){ 0 }, err))
            return false;
    }
    return true;
}

static bool visit(void *context, const Message *message, Error *err)
{
    return forward_up_to(context,
                         &(Reject){ .partition = message->partition, .offset = message->offset },
                         message, err);
}

static bool send_stretch(Postman *postman, const Extent *extent, Error *err)
{
    const Reject *first = &postman->rejects[postman->next], *last = first;
    while (last + 1 < postman->rejects + postman->count && last[1].partition == first->partition &&
           last[1].offset - last->offset < NEAR)
        last++;
    size_t partition = (size_t)first->partition;
    Offsets from = { 0 }, until = { 0 };
    offsets_set(&from, partition, MAX(first->offset, offsets_get(&extent->low, partition)));
    offsets_set(&until, partition, MIN(last->offset + 1, offsets_get(&extent->high, partition)));
    bool ok = browser_read(postman->browser, postman->topic, &from, &until, visit, postman, err) &&
              forward_up_to(postman, last, NULL, err);
    offsets_free(&from);
    offsets_free(&until);
    return ok;
}

static bool send_all(Postman *postman, const Extent *extent, Error *err)
{
    bool ok = true;
    for (postman->next = 0; ok && postman->next < postman->count;)
        ok = send_stretch(postman, extent, err);
    return ok;
}

static void keep_refused(Postman *postman)
{
    size_t kept = 0;
    for (size_t i = 0; i < postman->count; i++) {
        if (postman->refused[i])
            postman->rejects[kept++] = postman->rejects[i];
    }
    postman->count = kept;
    postman->one_by_one = true;
}

static void *deliver(void *context)
{
    Postman *postman = context;
    const KafkaConfig *kafka = &postman->config->kafka;
    Error *err = &postman->error;
    if (!postman->browser)
        postman->browser = browser_new(kafka, &postman->stop, err);
    if (postman->browser && !postman->producer)
        postman->producer =
            producer_new(&(ProducerOptions){ .kafka = kafka, .stop = &postman->stop }, err);

    qsort(postman->rejects, postman->count, sizeof(Reject), compare_places);
    Extent extent = { 0 };
    bool ok = postman->producer &&
              producer_create_topic(
                  postman->producer,
                  &(TopicSpec){ .name = postman->dead_letter_topic, .partitions = 1 }, err) &&
              browser_measure(postman->browser, postman->topic, &extent, err) &&
              producer_begin(postman->producer, err) && send_all(postman, &extent, err) &&
              producer_commit_step(postman->producer, DURABLE_DEAD_LETTERS, err);
    if (ok) {
        keep_refused(postman);
        ok = producer_begin(postman->producer, err) && send_all(postman, &extent, err) &&
             producer_commit(postman->producer, err);
    }
    /* After a fatal error, librdkafka's handle is of no more use. */
    if (!ok && postman->producer) {
        producer_free(postman->producer);
        postman->producer = NULL;
    }
    extent_free(&extent);
    postman->finished = true;
    wakeup_signal(postman->wakeup);
    return NULL;
}

Postman *postman_new(const Config *config, Wakeup *wakeup)
{
    Postman *postman = MEM_NEW(Postman, 1);
    postman->config = config;
    postman->wakeup = wakeup;
    return postman;
}

static void end_mailing(Postman *postman)
{
    if (postman->running)
        pthread_join(postman->thread, NULL);
    postman->running = false;
    postman->finished = false;
    error_clear(&postman->error);
    arena_free(&postman->arena);
}

void postman_free(Postman *postman)
{
    postman->stop = true;
    end_mailing(postman);
    if (postman->producer)
        producer_free(postman->producer);
    browser_free(postman->browser);
    free(postman);
}

static void start_mailing(Postman *postman, Feed *feed)
{
    const SourceDef *source = feed->source;
    if (!source->dead_letter_topic && !source->tolerates_errors) {
        rejects_note_posted(&feed->rejects, feed->rejects.count);
        return;
    }
    Arena *arena = &postman->arena;
    postman->prefix = arena_strdup(arena, feed->prefix);
    postman->name = arena_strdup(arena, source->name.display);
    postman->topic = arena_strdup(arena, source->topic);
    postman->dead_letter_topic =
        source->dead_letter_topic ? arena_strdup(arena, source->dead_letter_topic)
                                  : arena_printf(arena, "%s-dead-letters", postman->config->name);
    postman->first = feed->rejects.posted;
    postman->count = rejects_unposted(&feed->rejects, MAILING_SIZE, arena, &postman->rejects);
    postman->total = postman->count;
    postman->refused = ARENA_NEW(arena, bool, postman->count);
    postman->one_by_one = false;
    postman->running = true;
    postman->thread = thread_start("postman", deliver, postman);
}

static void take_outcome(Postman *postman, Graph *graph, int64_t now_ms)
{
    Feed *feed = graph_feed_at_prefix(graph, postman->prefix);
    if (error_is_set(&postman->error)) {
        log_error(LOG_WARNING, &postman->error,
                  "source \"%s\": cannot write to dead-letter topic \"%s\"; retrying",
                  postman->name, postman->dead_letter_topic);
        postman->retry_ms = now_ms + RETRY_MS;
    } else if (feed && feed->rejects.posted == postman->first &&
               feed->rejects.count >= postman->first + postman->total) {
        rejects_note_posted(&feed->rejects, postman->first + postman->total);
        graph->changed = true;
    }
    end_mailing(postman);
}

void postman_steer(Postman *postman, Graph *graph, int64_t now_ms)
{
    if (postman->finished)
        take_outcome(postman, graph, now_ms);
    for (size_t i = 0; i < graph->feed_count && !postman->running && now_ms >= postman->retry_ms;
         i++) {
        Feed *feed = &graph->feeds[postman->turn++ % graph->feed_count];
        if (!feed->is_away && feed->rejects.posted < feed->rejects.count)
            start_mailing(postman, feed);
    }
}

bool postman_is_busy(const Postman *postman)
{
    return postman->running;
}
