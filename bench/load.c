/*
 * Writes the benchmark's events from a fixed seed: 60% inserts, 30% updates and 10% deletes of
 * orders, each delete with its tombstone. They look like Debezium's events for a table with REPLICA
 * IDENTITY FULL, without which Flink cannot read them. At the end the program prints the remaining
 * rows, in the text format of COPY.
 *
 * Its settings are environment variables:
 *
 *   EVENTS                    How many events to write. There is one user for every 20.
 *   BROKERS, TOPIC            Where to send them. Or set FILE, for lines of key, tab and value.
 *   KEY_SCHEMA, VALUE_SCHEMA  JSON schemas to embed. Or set KEY_ID and VALUE_ID, for Avro.
 *   SKEWED                    If 1, users follow Zipf's law.
 *   PADDING                   Bytes added to each row's status.
 *   RATE                      If set, the program then prints "ready", waits for a line of input,
 *                             and writes this many events a second until its input ends.
 */
#include <librdkafka/rdkafka.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>

#include "freshet/base/buf.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

#define FIRST_DAY_US INT64_C(1748736000000000) /* 2025-06-01 */

enum { EVENTS_PER_USER = 20, MONTH_S = 28 * 86400, FLUSH_TIMEOUT_MS = 600000 };

typedef struct ShopOrder {
    uint32_t id, user, cents, second;
    bool shipped;
} ShopOrder;

typedef struct Load {
    rd_kafka_t *producer;
    FILE *file;
    const char *topic, *key_schema, *value_schema;
    long key_id, value_id, users, padding;
    bool is_skewed;
    uint64_t random;
    long long number;
    ShopOrder *orders;
    size_t order_count;
    Buf key, value;
} Load;

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static _Noreturn void die(const char *why)
{
    fprintf(stderr, "load: %s\n", why);
    _Exit(EXIT_FAILURE);
}

static uint32_t draw(uint64_t *state, uint64_t below)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * below >> 32);
}

static void put_status(const Load *load, const ShopOrder *order, Buf *out)
{
    buf_put_str(out, order->shipped ? "shipped" : "created");
    uint64_t state = order->id;
    for (long i = 0; i < load->padding; i++)
        buf_put_byte(out, (uint8_t)('a' + draw(&state, 26)));
}

static long long created_us(const ShopOrder *order)
{
    return FIRST_DAY_US + order->second * INT64_C(1000000);
}

static void put_json_row(const Load *load, const ShopOrder *order, Buf *out)
{
    if (!order) {
        buf_put_str(out, "null");
        return;
    }
    buf_printf(
        out, "{\"order_id\":%u,\"user_id\":%u,\"price\":\"%u.%02u\",\"quantity\":%u,\"status\":\"",
        order->id, order->user, order->cents / 100, order->cents % 100, 1 + order->cents % 9);
    put_status(load, order, out);
    buf_printf(out, "\",\"created_at\":%lld}", created_us(order));
}

static void write_json(Load *load, char op, const ShopOrder *before, const ShopOrder *after,
                       long long lsn, long long us)
{
    Buf *out = &load->value;
    if (load->value_schema) {
        buf_printf(&load->key, "{\"schema\":%s,\"payload\":", load->key_schema);
        buf_printf(out, "{\"schema\":%s,\"payload\":", load->value_schema);
    }
    const char *end = load->value_schema ? "}" : "";
    buf_printf(&load->key, "{\"order_id\":%u}%s", (after ? after : before)->id, end);
    buf_put_str(out, "{\"before\":");
    put_json_row(load, before, out);
    buf_put_str(out, ",\"after\":");
    put_json_row(load, after, out);
    buf_printf(
        out,
        ",\"source\":{\"version\":\"3.7.1.Final\",\"connector\":\"postgresql\",\"name\":\"shop\","
        "\"ts_ms\":%lld,\"snapshot\":\"false\",\"db\":\"shop\",\"sequence\":\"[\\\"%lld\\\",\\\"%"
        "lld\\\"]\","
        "\"ts_us\":%lld,\"ts_ns\":%lld000,\"schema\":\"public\",\"table\":\"orders\",\"txId\":%lld,"
        "\"lsn\":%lld,\"xmin\":null,\"origin\":null,\"origin_lsn\":null},\"transaction\":null,"
        "\"op\":\"%c\",\"ts_ms\":%lld,\"ts_us\":%lld,\"ts_ns\":%lld519}%s",
        us / 1000, lsn - 48, lsn, us, us, load->number, lsn, op, us / 1000, us, us, end);
}

/* Avro's long is what buf_put_signed writes. A nullable field starts with its union branch. */
static void put_avro_text(Buf *out, const char *text)
{
    buf_put_signed(out, (int64_t)strlen(text));
    buf_put_str(out, text);
}

static void put_avro_optional(Buf *out, int64_t number)
{
    buf_put_signed(out, 1);
    buf_put_signed(out, number);
}

static void put_avro_row(const Load *load, const ShopOrder *order, Buf *out)
{
    buf_put_signed(out, order != NULL);
    if (!order)
        return;
    buf_put_signed(out, order->id);
    put_avro_optional(out, order->user);
    put_avro_optional(out, 4);
    buf_put_be32(out, order->cents);
    put_avro_optional(out, 1 + order->cents % 9);
    put_avro_optional(out, (int64_t)strlen("shipped") + load->padding);
    put_status(load, order, out);
    put_avro_optional(out, created_us(order));
}

static void write_avro(Load *load, char op, const ShopOrder *before, const ShopOrder *after,
                       long long lsn, long long us)
{
    Buf *out = &load->value;
    buf_put_byte(&load->key, 0);
    buf_put_be32(&load->key, (uint32_t)load->key_id);
    buf_put_signed(&load->key, (after ? after : before)->id);
    buf_put_byte(out, 0);
    buf_put_be32(out, (uint32_t)load->value_id);
    put_avro_row(load, before, out);
    put_avro_row(load, after, out);
    char sequence[64];
    snprintf(sequence, sizeof sequence, "[\"%lld\",\"%lld\"]", lsn - 48, lsn);
    const char *texts[] = { "3.7.1.Final", "postgresql", "shop",   "false",
                            "shop",        sequence,     "public", "orders" };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        put_avro_text(out, texts[i]);
    const int64_t numbers[] = { load->number, lsn, us / 1000, us, us * 1000 };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        put_avro_optional(out, numbers[i]);
    put_avro_text(out, (char[]){ op, '\0' });
    for (size_t i = 2; i < COUNT_OF(numbers); i++)
        put_avro_optional(out, numbers[i]);
}

static void send_message(Load *load)
{
    if (load->file) {
        fprintf(load->file, "%s\t%s\n", buf_str(&load->key), buf_str(&load->value));
        return;
    }
    rd_kafka_resp_err_t code;
    while ((code = rd_kafka_producev(
                load->producer, RD_KAFKA_V_TOPIC(load->topic),
                RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                RD_KAFKA_V_KEY(load->key.data, load->key.len),
                RD_KAFKA_V_VALUE(load->value.len ? load->value.data : NULL, load->value.len),
                RD_KAFKA_V_HEADER("__debezium.context.connectorLogicalName", "shop", -1),
                RD_KAFKA_V_HEADER("__debezium.context.taskId", "0", -1),
                RD_KAFKA_V_HEADER("__debezium.context.connectorName", "postgresql", -1),
                RD_KAFKA_V_HEADER("__debezium.context.runId",
                                  "01900000-0000-7000-8000-000000000001", -1),
                RD_KAFKA_V_END)) == RD_KAFKA_RESP_ERR__QUEUE_FULL)
        clock_sleep_ms(5);
    if (code)
        die(rd_kafka_err2str(code));
}

static void send_event(Load *load, char op, const ShopOrder *before, const ShopOrder *after)
{
    long long lsn = 26000000 + 200 * load->number;
    load->key.len = load->value.len = 0;
    (load->value_id ? write_avro : write_json)(load, op, before, after, lsn,
                                               FIRST_DAY_US + 7 * lsn);
    send_message(load);
    load->value.len = 0;
    if (!after)
        send_message(load);
}

static void change(Load *load)
{
    uint64_t *random = &load->random;
    uint32_t dice = draw(random, 10), cents = 100 + draw(random, 99900);
    load->number++;
    if (dice < 6 || load->order_count == 0) {
        double place = draw(random, 1 << 30) / (double)(1 << 30);
        double user =
            load->is_skewed ? pow((double)load->users, place) - 1 : place * (double)load->users;
        ShopOrder order = { (uint32_t)load->number, (uint32_t)user, cents, draw(random, MONTH_S),
                            false };
        *MEM_PUSH(load->orders, load->order_count) = order;
        send_event(load, 'c', NULL, &order);
        return;
    }
    ShopOrder *order = &load->orders[draw(random, load->order_count)], old = *order;
    order->cents = cents;
    order->shipped = true;
    send_event(load, dice < 9 ? 'u' : 'd', &old, dice < 9 ? order : NULL);
    if (dice == 9)
        *order = load->orders[--load->order_count];
}

/* Debezium's producer fits 20 plain events in a batch. Retries are off, so events stay in order. */
static rd_kafka_t *open_producer(const char *brokers)
{
    const char *const settings[][2] = {
        { "bootstrap.servers", brokers },
        { "partitioner", "murmur2_random" },
        { "retries", "0" },
        { "socket.nagle.disable", "true" },
        { "batch.num.messages", "20" },
        { "queue.buffering.max.kbytes", "65536" },
    };
    char why[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (rd_kafka_conf_set(conf, settings[i][0], settings[i][1], why, sizeof why))
            die(why);
    }
    rd_kafka_t *producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, why, sizeof why);
    if (!producer)
        die(why);
    return producer;
}

static void flush(const Load *load)
{
    if (load->file ? fflush(load->file) : (int)rd_kafka_flush(load->producer, FLUSH_TIMEOUT_MS))
        die("cannot write the events");
}

static void produce_at_rate(Load *load, long rate)
{
    puts("ready");
    fflush(stdout);
    getchar();
    int64_t start_ms = clock_steady_ms(), first = load->number;
    while (poll(&(struct pollfd){ .events = POLLIN }, 1, 2) == 0) {
        for (int64_t due = first + (clock_steady_ms() - start_ms) * rate / 1000;
             load->number < due;)
            change(load);
    }
    flush(load);
}

int main(void)
{
    const char *brokers = getenv("BROKERS"), *path = getenv("FILE");
    Load load = { .topic = getenv("TOPIC"),
                  .key_schema = getenv("KEY_SCHEMA"),
                  .value_schema = getenv("VALUE_SCHEMA"),
                  .key_id = setting("KEY_ID"),
                  .value_id = setting("VALUE_ID"),
                  .users = MAX(setting("EVENTS") / EVENTS_PER_USER, 1),
                  .padding = setting("PADDING"),
                  .is_skewed = setting("SKEWED") };
    if (path ? !(load.file = fopen(path, "we"))
             : !brokers || !(load.producer = open_producer(brokers)))
        die("it needs BROKERS and TOPIC, or a FILE that it can write");
    for (long left = setting("EVENTS"); left > 0; left--)
        change(&load);
    flush(&load);
    if (setting("RATE"))
        produce_at_rate(&load, setting("RATE"));
    for (size_t i = 0; i < load.order_count; i++) {
        const ShopOrder *order = &load.orders[i];
        load.value.len = 0;
        put_status(&load, order, &load.value);
        printf("%u\t%u\t%u.%02u\t%u\t%s\t2025-06-%02u %u:%u:%u\n", order->id, order->user,
               order->cents / 100, order->cents % 100, 1 + order->cents % 9, buf_str(&load.value),
               1 + order->second / 86400, order->second / 3600 % 24, order->second / 60 % 60,
               order->second % 60);
    }
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
