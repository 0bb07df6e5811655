/* Sends a snapshot signal, and finds the connector's notifications about it by the signal's id. */
#include "freshet/cdc/snapshot_signal.h"

#include <stdio.h>

#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/json_text.h"
#include "freshet/cdc/generic_record.h"
#include "freshet/cdc/schema_registry.h"
#include "freshet/kafka/blocking_reader.h"
#include "freshet/kafka/end_offsets.h"
#include "freshet/kafka/producer.h"

enum { POLL_INTERVAL_MS = 250 };

static void put_request(const SnapshotSignal *signal, Buf *out)
{
    /* The connector takes the name as a regular expression, in which dots do no harm. */
    Buf pattern = { 0 };
    for (const char *at = signal->table; *at; at++)
        buf_printf(&pattern, "%s%c", strchr("$^*+?|()[]{}\\", *at) ? "\\" : "", *at);
    json_t *request = json_pack("{ss ss s{s[o] ss}}", "id", signal->id, "type", "execute-snapshot",
                                "data", "data-collections", json_text(buf_str(&pattern)), "type",
                                signal->incremental ? "incremental" : "blocking");
    json_put(out, request, JSON_COMPACT);
    json_decref(request);
    buf_free(&pattern);
}

static bool find_notifications_end(SnapshotSignal *signal, Error *err)
{
    const SourceDef *notifications = &(SourceDef){ .topic = signal->notification_topic };
    NamedOffsets end = { 0 };
    bool ok = end_offsets_of_sources(signal->kafka, &notifications, 1, &end, err);
    offsets_copy(&signal->notification_offsets, &end.offsets);
    named_offsets_free(&end);
    return ok;
}

bool snapshot_signal_send(SnapshotSignal *signal, Error *err)
{
    snprintf(signal->id, sizeof signal->id, "freshet-%016llx", (unsigned long long)random_u64());
    if (signal->notification_topic && !find_notifications_end(signal, err))
        return false;
    Producer *producer =
        producer_new(&(ProducerOptions){ .kafka = signal->kafka, .stop = signal->stop }, err);
    if (!producer)
        return false;
    Buf value = { 0 };
    put_request(signal, &value);
    OutgoingRecord record = { .topic = signal->topic,
                              .key = bytes_str(signal->connector),
                              .value = buf_bytes(&value),
                              .partition = &(int32_t){ 0 } };
    bool ok = producer_begin(producer, err) && producer_send(producer, &record, err) &&
              producer_commit(producer, err);
    buf_free(&value);
    producer_free(producer);
    return ok;
}

typedef struct NotificationReader {
    const SnapshotSignal *signal;
    AvroFramer *framer;
    bool has_ended;
} NotificationReader;

static bool read_notification(void *context, const Message *message, Error *err)
{
    NotificationReader *reader = context;
    GenericRecord notification;
    if (!generic_record_read(reader->framer, message, MESSAGE_VALUE, &notification, err))
        return false;
    if (strcmp(json_text_at(notification.value, "id", ""), reader->signal->id) == 0) {
        const char *type = json_text_at(notification.value, "type", "");
        const char *status = json_text_at(json_object_get(notification.value, "additional_data"),
                                          "status", "SUCCEEDED");
        bool has_failed = strcmp(status, "SUCCEEDED") != 0 && strcmp(status, "EMPTY") != 0;
        reader->has_ended |= strcmp(type, "COMPLETED") == 0;
        if (has_failed || strcmp(type, "ABORTED") == 0)
            error_fill(err, SQLSTATE_WRONG_STATE, "the connector's snapshot has ended with %.40s",
                       has_failed ? status : type);
    }
    generic_record_free(&notification);
    return !error_is_set(err);
}

bool snapshot_signal_await_end(SnapshotSignal *signal, Error *err)
{
    BlockingReader *blocking_reader = blocking_reader_new(signal->kafka, signal->stop, err);
    Registry *registry = registry_new(&(RegistryOptions){ .config = signal->kafka->registry });
    NotificationReader reader = { .signal = signal,
                                  .framer = avro_framer_new(registry, signal->notification_topic) };
    Watermarks watermarks = { 0 };
    bool ok = blocking_reader != NULL;
    while (ok && !reader.has_ended) {
        clock_sleep_ms(POLL_INTERVAL_MS);
        ok = blocking_reader_watermarks(blocking_reader, signal->notification_topic, &watermarks,
                                        err) &&
             blocking_reader_read(blocking_reader, signal->notification_topic,
                                  &signal->notification_offsets, &watermarks.high,
                                  read_notification, &reader, err);
        offsets_copy(&signal->notification_offsets, &watermarks.high);
    }
    watermarks_free(&watermarks);
    avro_framer_free(reader.framer);
    registry_free(registry);
    blocking_reader_free(blocking_reader);
    return ok;
}

void snapshot_signal_free(SnapshotSignal *signal)
{
    offsets_free(&signal->notification_offsets);
}
