/*
 * Sends records, and runs Kafka transactions. A transactional producer never replaces its
 * librdkafka handle: a new handle would claim the id again, and so fence the successor that has
 * taken it.
 */
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "producer_internal.h"

static const char *sqlstate_of(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
        return SQLSTATE_PRODUCER_FENCED;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
        return SQLSTATE_INSUFFICIENT_PRIVILEGE;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        return SQLSTATE_LIMIT_EXCEEDED;
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
        return SQLSTATE_INVALID_PARAMETER;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
        return SQLSTATE_UNDEFINED_OBJECT;
    default:
        return SQLSTATE_CONNECTION_FAILURE;
    }
}

bool producer_fail(rd_kafka_resp_err_t code, const char *cause, const char *doing, const char *name,
                   Error *err)
{
    return error_set(err, sqlstate_of(code), "cannot %s \"%s\": %s", doing, name,
                     cause ? cause : rd_kafka_err2str(code));
}

bool producer_may_wait(const Producer *producer, Error *err)
{
    if (producer->options.stop && *producer->options.stop)
        return error_set(err, SQLSTATE_SHUTTING_DOWN, "stopped while waiting for Kafka");
    return true;
}

/*
 * Sets `*refused`, and returns true, if the sender gave that flag and the topic refused the record.
 */
static bool note_refusal(rd_kafka_resp_err_t code, bool *refused)
{
    if (!refused ||
        !(code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
          code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
          code == RD_KAFKA_RESP_ERR_INVALID_RECORD || code == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP))
        return false;
    *refused = true;
    return true;
}

static void note_delivery(rd_kafka_t *client, const rd_kafka_message_t *message, void *opaque)
{
    (void)client;
    if (note_refusal(message->err, message->_private))
        return;
    Producer *producer = login_owner(opaque);
    /*
     * Records are purged because of another record's failure, whose error is the more useful one.
     */
    bool purged = message->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
                  message->err == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
    bool has_generic_error = error_is(&producer->undelivered, SQLSTATE_CONNECTION_FAILURE);
    if (message->err && (!error_is_set(&producer->undelivered) || (has_generic_error && !purged)))
        producer_fail(message->err, NULL, "write to topic", rd_kafka_topic_name(message->rkt),
                      &producer->undelivered);
}

static rd_kafka_t *open_client(Producer *producer, Error *err)
{
    return client_new_producer(producer->options.kafka, producer->options.transactional_id,
                               note_delivery, producer, err);
}

Producer *producer_new(const ProducerOptions *options, Error *err)
{
    Producer *producer = MEM_NEW(Producer, 1);
    producer->options = *options;
    if (options->transactional_id)
        producer->options.transactional_id = mem_strdup(options->transactional_id);
    producer->client = open_client(producer, err);
    if (producer->client)
        return producer;
    producer_free(producer);
    return NULL;
}

static void close_client(rd_kafka_t *client)
{
    rd_kafka_purge(client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(client, 0);
    client_free(client);
}

void producer_free(Producer *producer)
{
    /* An open transaction would hold up the topic's readers until its timeout. */
    if (producer->options.transactional_id && producer->phase == PRODUCER_OPEN)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(producer->client, 2 * POLL_SLICE_MS));
    if (producer->client)
        close_client(producer->client);
    error_clear(&producer->undelivered);
    free((char *)producer->options.transactional_id);
    free(producer);
}

/* Fails if the handle has had a fatal error, which explains more than any later failure. */
static bool is_usable(const Producer *producer, Error *err)
{
    char cause[512];
    rd_kafka_resp_err_t code = rd_kafka_fatal_error(producer->client, cause, sizeof cause);
    const char *id = producer->options.transactional_id;
    return !code || producer_fail(code, cause, "write to Kafka as", id ? id : "freshet", err);
}

/* Frees `error`, which is NULL for success. */
static bool check(Producer *producer, rd_kafka_error_t *error, const char *doing, Error *err)
{
    if (!error)
        return true;
    if (rd_kafka_error_txn_requires_abort(error))
        producer->phase = PRODUCER_OPEN;
    if (is_usable(producer, err))
        producer_fail(rd_kafka_error_code(error), rd_kafka_error_string(error), doing,
                      producer->options.transactional_id, err);
    rd_kafka_error_destroy(error);
    return false;
}

/* librdkafka's transaction calls go on in the background, and are resumed by calling them again. */
static bool complete(Producer *producer, rd_kafka_error_t *(*call)(rd_kafka_t *, int),
                     const char *doing, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + BLOCKING_TIMEOUT_MS;
    for (;;) {
        rd_kafka_error_t *error = call(producer->client, POLL_SLICE_MS);
        if (!error)
            producer->phase = PRODUCER_IDLE;
        if (!error || !rd_kafka_error_is_retriable(error) || clock_steady_ms() >= deadline_ms)
            return check(producer, error, doing, err);
        if (rd_kafka_error_code(error) != RD_KAFKA_RESP_ERR__TIMED_OUT)
            clock_sleep_ms(POLL_SLICE_MS);
        rd_kafka_error_destroy(error);
        if (!producer_may_wait(producer, err))
            return false;
    }
}

static bool complete_commit(Producer *producer, Error *err)
{
    producer->phase = PRODUCER_COMMITTING;
    return complete(producer, rd_kafka_commit_transaction, "commit Kafka transaction", err);
}

static bool begin_transaction(Producer *producer, Error *err)
{
    if (!is_usable(producer, err))
        return false;
    if (producer->phase == PRODUCER_UNREGISTERED &&
        !complete(producer, rd_kafka_init_transactions, "claim Kafka's transactional id", err))
        return false;
    if (producer->phase == PRODUCER_COMMITTING && !complete_commit(producer, err)) {
        if (producer->phase != PRODUCER_OPEN)
            return false;
        error_clear(err);
    }
    if (producer->phase == PRODUCER_OPEN &&
        !complete(producer, rd_kafka_abort_transaction, "abort Kafka transaction", err))
        return false;
    return check(producer, rd_kafka_begin_transaction(producer->client), "begin Kafka transaction",
                 err);
}

/*
 * With no transaction to abort, a new handle is the sure way to discard a failed attempt's records.
 */
static bool begin_plain(Producer *producer, Error *err)
{
    if (producer->phase != PRODUCER_OPEN)
        return true;
    rd_kafka_t *client = open_client(producer, err);
    if (!client)
        return false;
    close_client(producer->client);
    producer->client = client;
    return true;
}

bool producer_begin(Producer *producer, Error *err)
{
    if (!(producer->options.transactional_id ? begin_transaction : begin_plain)(producer, err))
        return false;
    error_clear(&producer->undelivered);
    producer->phase = PRODUCER_OPEN;
    return true;
}

static bool all_delivered(Producer *producer, Error *err)
{
    if (!is_usable(producer, err))
        return false;
    if (error_is_set(&producer->undelivered))
        error_copy(err, &producer->undelivered);
    return !error_is_set(&producer->undelivered);
}

int32_t producer_partition_of(Bytes key, size_t partitions)
{
    return rd_kafka_msg_partitioner_murmur2(NULL, key.data, key.len, (int32_t)partitions, NULL,
                                            NULL);
}

/*
 * librdkafka gives the hash only modulo a partition count. The largest count leaves every hash as
 * it is, except that INT32_MAX becomes 0. Those two differ in their lowest bit.
 */
uint32_t producer_key_hash(Bytes key)
{
    int32_t hash = producer_partition_of(key, INT32_MAX);
    return hash == 0 && producer_partition_of(key, 2) == 1 ? INT32_MAX : (uint32_t)hash;
}

static rd_kafka_resp_err_t enqueue(rd_kafka_t *client, const OutgoingRecord *record)
{
    rd_kafka_headers_t *headers =
        record->header_count ? rd_kafka_headers_new(record->header_count) : NULL;
    for (size_t i = 0; i < record->header_count; i++) {
        const Header *header = &record->headers[i];
        rd_kafka_header_add(headers, header->name.len ? (const char *)header->name.data : "",
                            (ssize_t)header->name.len, header->value.data,
                            (ssize_t)header->value.len);
    }
    int32_t partition = record->partition ? *record->partition : RD_KAFKA_PARTITION_UA;
    void *value = record->value.len ? (void *)record->value.data : NULL;
    const void *key = record->key.len ? record->key.data : NULL;
    rd_kafka_resp_err_t code = rd_kafka_producev(
        client, RD_KAFKA_V_TOPIC(record->topic), RD_KAFKA_V_PARTITION(partition),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key, record->key.len),
        RD_KAFKA_V_VALUE(value, record->value.len), RD_KAFKA_V_TIMESTAMP(record->time_ms),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(record->refused), RD_KAFKA_V_END);
    if (code && headers)
        rd_kafka_headers_destroy(headers);
    return code;
}

/* Waiting for room, or for the last record, needs no deadline: every record has its own timeout. */
bool producer_send(Producer *producer, const OutgoingRecord *record, Error *err)
{
    rd_kafka_resp_err_t code;
    while ((code = enqueue(producer->client, record)) == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        if (rd_kafka_outq_len(producer->client) == 0) {
            code = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
            break;
        }
        rd_kafka_poll(producer->client, POLL_SLICE_MS);
        if (!producer_may_wait(producer, err) || !all_delivered(producer, err))
            return false;
    }
    if (!code || note_refusal(code, record->refused))
        return true;
    rd_kafka_poll(producer->client, 0);
    return all_delivered(producer, err) &&
           producer_fail(code, NULL, "write to topic", record->topic, err);
}

bool producer_commit(Producer *producer, Error *err)
{
    while (rd_kafka_flush(producer->client, POLL_SLICE_MS) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        if (!producer_may_wait(producer, err) || !all_delivered(producer, err))
            return false;
    }
    if (!all_delivered(producer, err))
        return false;
    if (producer->options.transactional_id)
        return complete_commit(producer, err);
    producer->phase = PRODUCER_IDLE;
    return true;
}

bool producer_commit_step(Producer *producer, DurableStep step, Error *err)
{
    rd_kafka_flush(producer->client, POLL_SLICE_MS);
    fault_before(step);
    bool ok = producer_commit(producer, err);
    fault_after(step);
    return ok;
}
