/*
 * Only a reject's place is kept, so the message itself is read again from its topic.
 *
 * Kafka refuses records a batch at a time. So those that it refuses are sent once more, each by
 * itself. For one that it refuses even then, a short record tells where the event is.
 */
#include "dead_letter.h"

#include "freshet/base/background.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/blocking_reader.h"
#include "freshet/kafka/producer.h"

enum {
    MAILING_SIZE = 4096,
    NEAR = 2048, /* offsets between two rejects that one read passes over */
    RETRY_MS = 5000,
    SHORT_CAUSE_BYTES = 200,
};

struct DeadLetterSender {
    const Config *config;
    Wakeup *wakeup;

    BlockingReader *reader;
    Producer *producer;
    size_t turn; /* the feed to look at first */
    int64_t retry_ms;

    /* The mailing under way. */
    Background thread;
    Arena arena;
    const char *prefix, *name, *topic, *dead_letter_topic;
    uint64_t first;
    size_t total;
    RejectedEvent *rejects; /* of the present pass */
    bool *refused;          /* for each of them */
    size_t count;
    size_t next;     /* to be found */
    bool one_by_one; /* the second pass */
    Error error;
};

static int compare_places(const void *left, const void *right)
{
    const RejectedEvent *a = left, *b = right;
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool flush(DeadLetterSender *sender, Error *err)
{
    return producer_commit(sender->producer, err) && producer_begin(sender->producer, err);
}

static bool send_letter(DeadLetterSender *sender, const RejectedEvent *reject,
                        const Message *message, const Header *extra, bool *refused, Error *err)
{
    Arena arena = { 0 };
    const char *const context[][2] = {
        { "topic", sender->topic },
        { "partition", arena_printf(&arena, "%d", reject->partition) },
        { "offset", arena_printf(&arena, "%lld", (long long)reject->offset) },
        { "connector.name", sender->name },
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
    OutgoingRecord letter = { .topic = sender->dead_letter_topic,
                              .key = message->key,
                              .value = message->value,
                              .headers = headers,
                              .header_count = count,
                              .time_ms = message_time_ms(message),
                              .refused = refused };
    bool ok = producer_send(sender->producer, &letter, err);
    arena_free(&arena);
    return ok;
}

/* Its key is the event's place, since a compacted topic takes no record without a key. */
static bool send_reference(DeadLetterSender *sender, const RejectedEvent *reject,
                           const Message *message, Error *err)
{
    Arena *arena = &sender->arena;
    RejectedEvent brief = *reject;
    size_t len = strnlen(reject->cause, SHORT_CAUSE_BYTES);
    while (len && (reject->cause[len] & 0xc0) == 0x80) /* not within a UTF-8 character */
        len--;
    brief.cause = arena_string(arena, bytes_of(reject->cause, len));
    const char *place = arena_printf(arena, "%s:%d:%lld", sender->topic, reject->partition,
                                     (long long)reject->offset);
    size_t size = message->key.len + message->value.len;
    Header omitted = { bytes_str("freshet.omitted.bytes"),
                       bytes_str(arena_printf(arena, "%zu", size)) };
    Message reference = { .key = bytes_str(place), .value = bytes_str(place) };
    if (!send_letter(sender, &brief, &reference, &omitted, NULL, err) || !flush(sender, err))
        return false;
    log_write(LOG_WARNING,
              "source \"%s\": dead-letter topic \"%s\" refuses the event of %zu bytes at topic "
              "\"%s\" partition %d offset %lld, so only its place and cause were sent; see that "
              "topic's max.message.bytes, cleanup.policy and limits on timestamps",
              sender->name, sender->dead_letter_topic, size, sender->topic, reject->partition,
              (long long)reject->offset);
    return true;
}

static bool forward(DeadLetterSender *sender, const RejectedEvent *reject, const Message *message,
                    Error *err)
{
    bool *refused = &sender->refused[reject - sender->rejects];
    *refused = false;
    if (!send_letter(sender, reject, message, NULL, refused, err))
        return false;
    return !sender->one_by_one ||
           (flush(sender, err) && (!*refused || send_reference(sender, reject, message, err)));
}

/* Sends the next rejects up to this place. One that Kafka no longer has goes without its content.
 */
static bool forward_up_to(DeadLetterSender *sender, const RejectedEvent *place,
                          const Message *message, Error *err)
{
    for (; sender->next < sender->count; sender->next++) {
        const RejectedEvent *reject = &sender->rejects[sender->next];
        int order = compare_places(reject, place);
        if (order > 0)
            break;
        if (!forward(sender, reject, order == 0 && message ? message : &(Message){ 0 }, err))
            return false;
    }
    return true;
}

static bool visit(void *context, const Message *message, Error *err)
{
    return forward_up_to(
        context, &(RejectedEvent){ .partition = message->partition, .offset = message->offset },
        message, err);
}

static bool send_stretch(DeadLetterSender *sender, const Watermarks *watermarks, Error *err)
{
    const RejectedEvent *first = &sender->rejects[sender->next], *last = first;
    while (last + 1 < sender->rejects + sender->count && last[1].partition == first->partition &&
           last[1].offset - last->offset < NEAR)
        last++;
    size_t partition = (size_t)first->partition;
    Offsets from = { 0 }, until = { 0 };
    offsets_set(&from, partition, MAX(first->offset, offsets_get(&watermarks->low, partition)));
    offsets_set(&until, partition,
                MIN(last->offset + 1, offsets_get(&watermarks->high, partition)));
    bool ok =
        blocking_reader_read(sender->reader, sender->topic, &from, &until, visit, sender, err) &&
        forward_up_to(sender, last, NULL, err);
    offsets_free(&from);
    offsets_free(&until);
    return ok;
}

static bool send_all(DeadLetterSender *sender, const Watermarks *watermarks, Error *err)
{
    bool ok = true;
    for (sender->next = 0; ok && sender->next < sender->count;)
        ok = send_stretch(sender, watermarks, err);
    return ok;
}

static void keep_refused(DeadLetterSender *sender)
{
    size_t kept = 0;
    for (size_t i = 0; i < sender->count; i++) {
        if (sender->refused[i])
            sender->rejects[kept++] = sender->rejects[i];
    }
    sender->count = kept;
    sender->one_by_one = true;
}

static void deliver(void *context)
{
    DeadLetterSender *sender = context;
    const KafkaConfig *kafka = &sender->config->kafka;
    Error *err = &sender->error;
    if (!sender->reader)
        sender->reader = blocking_reader_new(kafka, &sender->thread.stopping, err);
    if (sender->reader && !sender->producer)
        sender->producer = producer_new(
            &(ProducerOptions){ .kafka = kafka, .stop = &sender->thread.stopping }, err);

    qsort(sender->rejects, sender->count, sizeof(RejectedEvent), compare_places);
    Watermarks watermarks = { 0 };
    bool ok = sender->producer &&
              producer_create_topic(
                  sender->producer,
                  &(TopicSpec){ .name = sender->dead_letter_topic, .partitions = 1 }, err) &&
              blocking_reader_watermarks(sender->reader, sender->topic, &watermarks, err) &&
              producer_begin(sender->producer, err) && send_all(sender, &watermarks, err) &&
              producer_commit_step(sender->producer, DURABLE_DEAD_LETTERS, err);
    if (ok) {
        keep_refused(sender);
        ok = producer_begin(sender->producer, err) && send_all(sender, &watermarks, err) &&
             producer_commit(sender->producer, err);
    }
    /* After a fatal error, librdkafka's handle is of no more use. */
    if (!ok && sender->producer) {
        producer_free(sender->producer);
        sender->producer = NULL;
    }
    watermarks_free(&watermarks);
}

DeadLetterSender *dead_letter_sender_new(const Config *config, Wakeup *wakeup)
{
    DeadLetterSender *sender = MEM_NEW(DeadLetterSender, 1);
    sender->config = config;
    sender->wakeup = wakeup;
    background_init(&sender->thread);
    return sender;
}

static void end_mailing(DeadLetterSender *sender)
{

    error_clear(&sender->error);
    arena_free(&sender->arena);
}

void dead_letter_sender_free(DeadLetterSender *sender)
{
    background_stop(&sender->thread);
    end_mailing(sender);
    if (sender->producer)
        producer_free(sender->producer);
    blocking_reader_free(sender->reader);
    background_destroy(&sender->thread);
    free(sender);
}

static void start_mailing(DeadLetterSender *sender, Source *source)
{
    const SourceDef *def = source->def;
    if (!def->dead_letter_topic && !def->tolerates_errors) {
        rejected_events_note_sent(&source->rejects, source->rejects.count);
        return;
    }
    Arena *arena = &sender->arena;
    sender->prefix = arena_strdup(arena, source->node.prefix);
    sender->name = arena_strdup(arena, def->name.display);
    sender->topic = arena_strdup(arena, def->topic);
    sender->dead_letter_topic = def->dead_letter_topic
                                    ? arena_strdup(arena, def->dead_letter_topic)
                                    : arena_printf(arena, "%s-dead-letters", sender->config->name);
    sender->first = source->rejects.sent;
    sender->count = rejected_events_unsent(&source->rejects, MAILING_SIZE, arena, &sender->rejects);
    sender->total = sender->count;
    sender->refused = ARENA_NEW(arena, bool, sender->count);
    sender->one_by_one = false;
    background_start_job(&sender->thread, "dead-letter", deliver, sender, sender->wakeup);
}

/* Returns whether events are now known to have been sent. */
static bool take_outcome(DeadLetterSender *sender, Graph *graph, int64_t now_ms)
{
    bool has_sent = false;
    Source *source = graph_source_at_prefix(graph, sender->prefix);
    if (error_is_set(&sender->error)) {
        log_error(LOG_WARNING, &sender->error,
                  "source \"%s\": cannot write to dead-letter topic \"%s\"; retrying", sender->name,
                  sender->dead_letter_topic);
        sender->retry_ms = now_ms + RETRY_MS;
    } else if (source && source->rejects.sent == sender->first &&
               source->rejects.count >= sender->first + sender->total) {
        rejected_events_note_sent(&source->rejects, sender->first + sender->total);
        has_sent = true;
    }
    end_mailing(sender);
    return has_sent;
}

bool dead_letter_poll(DeadLetterSender *sender, Graph *graph, int64_t now_ms)
{
    bool has_sent = background_collect(&sender->thread) && take_outcome(sender, graph, now_ms);
    for (size_t i = 0;
         i < graph->source_count && !sender->thread.started && now_ms >= sender->retry_ms; i++) {
        Source *source = &graph->sources[sender->turn++ % graph->source_count];
        if (!source->is_remote && source->rejects.sent < source->rejects.count)
            start_mailing(sender, source);
    }
    return has_sent;
}

bool dead_letter_is_sending(const DeadLetterSender *sender)
{
    return sender->thread.started;
}
