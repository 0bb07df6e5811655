/*
 * Sends dead letters in jobs, each with the unsent rejected events of one source. A source keeps
 * only the partition, offset and cause of a rejected event, so the job reads the message again from
 * the source's topic.
 *
 * Kafka refuses records a whole batch at a time. So a second pass sends each refused record again
 * by itself. If Kafka still refuses one, a short record is sent instead, which says where the event
 * is.
 */
#include "dead_letter_sender.h"

#include "freshet/base/background.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/blocking_reader.h"
#include "freshet/kafka/producer.h"

enum {
    EVENTS_PER_JOB = 4096,
    MAX_OFFSET_GAP = 2048, /* rejected events that are closer than this are fetched in one read */
    RETRY_MS = 5000,
    SHORT_CAUSE_BYTES = 200,
};

struct DeadLetterSender {
    const Config *config;
    Wakeup *wakeup;

    BlockingReader *reader;
    Producer *producer;
    size_t next_source; /* the source to look at first, so that sources take turns */
    int64_t retry_ms;

    /* The job that is running. */
    Background thread;
    Arena arena;
    const char *prefix, *name, *dead_letter_topic;
    uint64_t first;        /* the number of the job's first event in the source's RejectedEvents */
    size_t total;          /* how many events the job has */
    RejectedEvent *events; /* those of the present pass, by topic, partition and offset */
    bool *refused;         /* for each of those, whether Kafka has refused its record */
    size_t count;
    size_t next;    /* the index of the next event to send */
    int32_t number; /* of the partition that is being read, and that `watermarks` are for */
    Watermarks watermarks;
    bool one_by_one; /* this is the second pass */
    Error error;
};

static int compare_locations(const void *left, const void *right)
{
    const RejectedEvent *a = left, *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool commit_and_begin(DeadLetterSender *sender, Error *err)
{
    return producer_commit(sender->producer, err) && producer_begin(sender->producer, err);
}

/* Sends one dead letter, with the headers that Kafka Connect gives its own dead letters. */
static bool send_record(DeadLetterSender *sender, const RejectedEvent *event,
                        const Message *message, const Header *extra, bool *refused, Error *err)
{
    Arena arena = { 0 };
    const char *const context[][2] = {
        { "topic", event->topic },
        { "partition", arena_printf(&arena, "%d", event->partition) },
        { "offset", arena_printf(&arena, "%lld", (long long)event->offset) },
        { "connector.name", sender->name },
        { "task.id", "0" },
        { "stage", event->was_decoded ? "TASK_PUT" : "VALUE_CONVERTER" },
        { "class.name", "Source" },
        { "exception.class.name", "org.apache.kafka.connect.errors.DataException" },
        { "exception.message", event->cause },
        { "exception.stacktrace", event->cause },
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
    OutgoingRecord record = { .topic = sender->dead_letter_topic,
                              .key = message->key,
                              .value = message->value,
                              .headers = headers,
                              .header_count = count,
                              .time_ms = message_time_ms(message),
                              .refused = refused };
    bool ok = producer_send(sender->producer, &record, err);
    arena_free(&arena);
    return ok;
}

/*
 * Sends a short record in place of an event that Kafka refuses. Its key and value are the event's
 * topic, partition and offset; it needs a key because a compacted topic takes no record without
 * one.
 */
static bool send_reference(DeadLetterSender *sender, const RejectedEvent *event,
                           const Message *message, Error *err)
{
    Arena *arena = &sender->arena;
    RejectedEvent shortened = *event;
    size_t len = strnlen(event->cause, SHORT_CAUSE_BYTES);
    while (len && (event->cause[len] & 0xc0) == 0x80) /* do not split a UTF-8 character */
        len--;
    shortened.cause = arena_string(arena, bytes_of(event->cause, len));
    const char *location =
        arena_printf(arena, "%s:%d:%lld", event->topic, event->partition, (long long)event->offset);
    size_t size = message->key.len + message->value.len;
    Header omitted = { bytes_str("freshet.omitted.bytes"),
                       bytes_str(arena_printf(arena, "%zu", size)) };
    Message reference = { .key = bytes_str(location), .value = bytes_str(location) };
    if (!send_record(sender, &shortened, &reference, &omitted, NULL, err) ||
        !commit_and_begin(sender, err))
        return false;
    log_write(LOG_WARNING,
              "source \"%s\": dead-letter topic \"%s\" refuses the event of %zu bytes at topic "
              "\"%s\" partition %d offset %lld, so only its place and cause were sent; see that "
              "topic's max.message.bytes, cleanup.policy and limits on timestamps",
              sender->name, sender->dead_letter_topic, size, event->topic, event->partition,
              (long long)event->offset);
    return true;
}

static bool send_event(DeadLetterSender *sender, const RejectedEvent *event, const Message *message,
                       Error *err)
{
    bool *refused = &sender->refused[event - sender->events];
    *refused = false;
    if (!send_record(sender, event, message, NULL, refused, err))
        return false;
    return !sender->one_by_one || (commit_and_begin(sender, err) &&
                                   (!*refused || send_reference(sender, event, message, err)));
}

/*
 * Sends the unsent events up to and including the one at `location`, whose message is `message`
 * unless that is NULL. An event that Kafka no longer has is sent without its key and value.
 */
static bool send_events_up_to(DeadLetterSender *sender, const RejectedEvent *location,
                              const Message *message, Error *err)
{
    for (; sender->next < sender->count; sender->next++) {
        const RejectedEvent *event = &sender->events[sender->next];
        int order = compare_locations(event, location);
        if (order > 0)
            break;
        if (!send_event(sender, event, order == 0 && message ? message : &(Message){ 0 }, err))
            return false;
    }
    return true;
}

static bool take_message(void *context, const Message *message, Error *err)
{
    DeadLetterSender *sender = context;
    RejectedEvent location = { .number = sender->number, .offset = message->offset };
    return send_events_up_to(sender, &location, message, err);
}

/* Sends the next event, and those that follow it closely enough to be fetched in the same read. */
static bool send_nearby_events(DeadLetterSender *sender, Error *err)
{
    const RejectedEvent *first = &sender->events[sender->next], *last = first;
    while (last + 1 < sender->events + sender->count && last[1].number == first->number &&
           last[1].offset - last->offset < MAX_OFFSET_GAP)
        last++;
    Watermarks *watermarks = &sender->watermarks;
    if (sender->number != first->number &&
        !blocking_reader_watermarks(sender->reader, first->topic, watermarks, err))
        return false;
    sender->number = first->number;
    size_t partition = (size_t)first->partition;
    Offsets from = { 0 }, until = { 0 };
    offsets_set(&from, partition, MAX(first->offset, offsets_get(&watermarks->low, partition)));
    offsets_set(&until, partition,
                MIN(last->offset + 1, offsets_get(&watermarks->high, partition)));
    bool ok = blocking_reader_read(sender->reader, first->topic, &from, &until, take_message,
                                   sender, err) &&
              send_events_up_to(sender, last, NULL, err);
    offsets_free(&from);
    offsets_free(&until);
    return ok;
}

static bool send_all(DeadLetterSender *sender, Error *err)
{
    sender->number = -1;
    bool ok = true;
    for (sender->next = 0; ok && sender->next < sender->count;)
        ok = send_nearby_events(sender, err);
    return ok;
}

static void keep_refused(DeadLetterSender *sender)
{
    size_t kept = 0;
    for (size_t i = 0; i < sender->count; i++) {
        if (sender->refused[i])
            sender->events[kept++] = sender->events[i];
    }
    sender->count = kept;
    sender->one_by_one = true;
}

static void run_job(void *context)
{
    DeadLetterSender *sender = context;
    const KafkaConfig *kafka = &sender->config->kafka;
    Error *err = &sender->error;
    if (!sender->reader)
        sender->reader = blocking_reader_new(kafka, &sender->thread.stopping, err);
    if (sender->reader && !sender->producer)
        sender->producer = producer_new(
            &(ProducerOptions){ .kafka = kafka, .stop = &sender->thread.stopping }, err);

    qsort(sender->events, sender->count, sizeof(RejectedEvent), compare_locations);
    bool ok = sender->producer &&
              producer_create_topic(
                  sender->producer,
                  &(TopicSpec){ .name = sender->dead_letter_topic, .partitions = 1 }, err) &&
              producer_begin(sender->producer, err) && send_all(sender, err) &&
              producer_commit_step(sender->producer, DURABLE_DEAD_LETTERS, err);
    if (ok) {
        keep_refused(sender);
        ok = producer_begin(sender->producer, err) && send_all(sender, err) &&
             producer_commit(sender->producer, err);
    }
    /* The error may have been fatal to librdkafka's handle, so the next job makes a new one. */
    if (!ok && sender->producer) {
        producer_free(sender->producer);
        sender->producer = NULL;
    }
    watermarks_free(&sender->watermarks);
}

DeadLetterSender *dead_letter_sender_new(const Config *config, Wakeup *wakeup)
{
    DeadLetterSender *sender = MEM_NEW(DeadLetterSender, 1);
    sender->config = config;
    sender->wakeup = wakeup;
    background_init(&sender->thread);
    return sender;
}

static void end_job(DeadLetterSender *sender)
{
    error_clear(&sender->error);
    arena_free(&sender->arena);
}

void dead_letter_sender_free(DeadLetterSender *sender)
{
    background_stop(&sender->thread);
    end_job(sender);
    if (sender->producer)
        producer_free(sender->producer);
    blocking_reader_free(sender->reader);
    background_destroy(&sender->thread);
    free(sender);
}

static void start_job(DeadLetterSender *sender, Source *source)
{
    const SourceDef *def = source->def;
    if (!def->dead_letter_topic && !def->tolerates_errors) {
        rejected_events_note_sent(&source->rejects, source->rejects.count);
        return;
    }
    Arena *arena = &sender->arena;
    sender->prefix = arena_strdup(arena, source->node.prefix);
    sender->name = arena_strdup(arena, def->name.display);
    sender->dead_letter_topic = def->dead_letter_topic
                                    ? arena_strdup(arena, def->dead_letter_topic)
                                    : arena_printf(arena, "%s-dead-letters", sender->config->name);
    sender->first = source->rejects.sent;
    sender->count =
        rejected_events_unsent(&source->rejects, EVENTS_PER_JOB, arena, &sender->events);
    sender->total = sender->count;
    sender->refused = ARENA_NEW(arena, bool, sender->count);
    sender->one_by_one = false;
    background_start_job(&sender->thread, "dead-letter", run_job, sender, sender->wakeup);
}

/* Takes the outcome of a finished job. Returns whether it has marked events as sent. */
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
    end_job(sender);
    return has_sent;
}

bool dead_letter_poll(DeadLetterSender *sender, Graph *graph, int64_t now_ms)
{
    bool has_sent = background_collect(&sender->thread) && take_outcome(sender, graph, now_ms);
    for (size_t i = 0;
         i < graph->source_count && !sender->thread.started && now_ms >= sender->retry_ms; i++) {
        Source *source = &graph->sources[sender->next_source++ % graph->source_count];
        if (!source->is_remote && source->rejects.sent < source->rejects.count)
            start_job(sender, source);
    }
    return has_sent;
}

bool dead_letter_is_sending(const DeadLetterSender *sender)
{
    return sender->thread.started;
}
