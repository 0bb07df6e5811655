/* Tests the remembered records that tell a topic from another of the same name. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "freshet/kafka/topic_fingerprint.h"

static uint64_t hash_of(const char *key, const char *value)
{
    return record_fingerprint_of(&(Message){ .key = bytes_str(key), .value = bytes_str(value) })
        .hash;
}

static void the_hash_covers_the_key_and_the_value(void **state)
{
    (void)state;
    assert_int_not_equal(hash_of("k", "v"), hash_of("K", "v"));
    assert_int_not_equal(hash_of("k", "v"), hash_of("k", "V"));
    assert_int_not_equal(hash_of("ab", "c"), hash_of("a", "bc"));
    assert_int_not_equal(hash_of("k", ""), hash_of("", "k"));
}

static bool one_header(const void *record, size_t index, Header *out)
{
    *out = (Header){ bytes_str("copied-by"), bytes_str(record) };
    return index == 0;
}

static int64_t later_time_ms(const void *record)
{
    (void)record;
    return 1700000000000;
}

static void a_copy_with_other_headers_and_timestamps_has_the_same_hash(void **state)
{
    (void)state;
    Message copied = { .offset = 41,
                       .key = bytes_str("k"),
                       .value = bytes_str("v"),
                       .class = &(MessageClass){ one_header, later_time_ms },
                       .record = "a mirroring tool" };
    assert_int_equal(record_fingerprint_of(&copied).hash, hash_of("k", "v"));
    assert_int_equal(record_fingerprint_of(&copied).offset, 41);
}

static void partitions_without_a_record_say_so(void **state)
{
    (void)state;
    TopicFingerprint fingerprint = { 0 }, copy = { 0 };
    topic_fingerprint_set(&fingerprint, 1, (RecordFingerprint){ .offset = 0, .hash = 5 });
    assert_int_equal(topic_fingerprint_get(&fingerprint, 0).offset, -1);
    assert_int_equal(topic_fingerprint_get(&fingerprint, 1).offset, 0);
    assert_int_equal(topic_fingerprint_get(&fingerprint, 2).offset, -1);

    topic_fingerprint_set(&copy, 2, (RecordFingerprint){ .offset = 8, .hash = 6 });
    topic_fingerprint_copy(&copy, &fingerprint);
    assert_int_equal(topic_fingerprint_get(&copy, 1).hash, 5);
    assert_int_equal(topic_fingerprint_get(&copy, 2).offset, -1);
    topic_fingerprint_free(&fingerprint);
    topic_fingerprint_free(&copy);
}

/* Checkpoints hold these bytes: a count, then an offset and a big-endian hash by partition. */
static void the_stored_form_does_not_change(void **state)
{
    (void)state;
    static const uint8_t expected[] = { 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 6, 1, 2, 3, 4, 5, 6, 7, 8 };
    TopicFingerprint fingerprint = { 0 }, decoded = { 0 };
    topic_fingerprint_set(&fingerprint, 1,
                          (RecordFingerprint){ .offset = 3, .hash = 0x0102030405060708 });
    Buf stored = { 0 };
    topic_fingerprint_encode(&fingerprint, &stored);
    Bytes in = bytes_of(expected, sizeof expected);
    assert_true(bytes_equal(buf_bytes(&stored), in));

    topic_fingerprint_decode(&decoded, &in);
    assert_int_equal(in.len, 0);
    assert_int_equal(topic_fingerprint_get(&decoded, 0).offset, -1);
    assert_int_equal(topic_fingerprint_get(&decoded, 1).offset, 3);
    assert_int_equal(topic_fingerprint_get(&decoded, 1).hash, 0x0102030405060708);
    topic_fingerprint_free(&fingerprint);
    topic_fingerprint_free(&decoded);
    buf_free(&stored);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hash_covers_the_key_and_the_value),
        cmocka_unit_test(a_copy_with_other_headers_and_timestamps_has_the_same_hash),
        cmocka_unit_test(partitions_without_a_record_say_so),
        cmocka_unit_test(the_stored_form_does_not_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
