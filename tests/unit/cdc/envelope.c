/* Tests what each operation means for keyed and keyless sources. */
#include "unit/cdc/fixture.h"

#include "cdc/decode/envelope.h"
#include "freshet/types/row.h"

#define TOAST "'__debezium_unavailable_value'"
#define TOAST_BASE64 "'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=='"
#define INSERT "{'before':null,'after':{'id':1,'note':'a'},'op':'c'}"

#define EXPECT(key, value, outcome) assert_string_equal(fixture_decode(f, key, value), outcome)
#define REFUSE(key, value, words) assert_refused(fixture_decode(f, key, value), words)

static void assert_key(Bytes key, TypeId type, Value value)
{
    Buf expected = { 0 };
    key_encode(type_of(type), value, &expected);
    assert_true(bytes_equal(key, buf_bytes(&expected)));
    buf_free(&expected);
}

static void a_keyed_source_follows_each_operation(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4 key; note text required");
    EXPECT("{'id':1}", INSERT, "insert (1,a)");
    assert_key(f->event.key, TYPE_INT4, value_int(1));
    assert_int_equal(f->event.offset, 7);
    EXPECT("", "{'after':{'x':[{'id':9}],'note':'a','\\u0069d':2},'op':'\\u0072'}", "insert (2,a)");
    EXPECT("{'id':1}", "{'before':{'id':'junk'},'after':{'id':1,'note':'b'},'op':'u'}",
           "update (1,b)");
    EXPECT("{'id':3}", "{'before':{'id':0,'note':null},'after':null,'op':'d'}", "delete");
    assert_key(f->event.key, TYPE_INT4, value_int(3));
    EXPECT("", "{'before':{'id':4,'note':5},'op':'d'}", "delete");
    assert_key(f->event.key, TYPE_INT4, value_int(4));
    EXPECT("", "{'op':'t'}", "truncate");
    EXPECT("{'prefix':'p'}", "{'op':'m','message':{'prefix':'p'}}", "none");

    const char *tombstones[] = { "", "null", "{'schema':{'type':'struct'},'payload':null}" };
    for (size_t i = 0; i < COUNT_OF(tombstones); i++) {
        EXPECT("{'schema':{'type':'struct'},'payload':{'id':5}}", tombstones[i], "delete");
        assert_key(f->event.key, TYPE_INT4, value_int(5));
        REFUSE("null", tombstones[i], "tombstone names no row");
    }
    REFUSE("", "{'before':null,'after':null,'op':'d'}", "delete names no row");
    fixture_free(f);
}

static void an_update_without_a_kafka_key_can_move_its_row(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4 key");
    EXPECT("", "{'before':{'id':1},'after':{'id':1},'op':'u'}", "update (1)");
    EXPECT("", "{'before':{'id':1},'after':{'id':2},'op':'u'}", "update (2) moved");
    assert_key(f->event.before, TYPE_INT4, value_int(1));
    f->partition = 1;
    REFUSE("", "{'after':{'id':2},'op':'c'}", "no Kafka key");
    REFUSE("", "{'before':{'id':2},'op':'d'}", "no Kafka key");
    EXPECT("", "{'op':'t'}", "truncate");
    fixture_free(f);
}

static void a_keyless_source_needs_the_old_row(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4; note text");
    f->partition = 2;
    EXPECT("", INSERT, "insert (1,a)");
    EXPECT("", "{'before':{'id':1,'note':'a'},'after':{'id':2,'note':" TOAST "},'op':'u'}",
           "update (2,a) was (1,a)");
    EXPECT("", "{'before':{'id':1,'note':null},'after':null,'op':'d'}", "delete was (1,)");
    EXPECT("", "", "none");
    REFUSE("", "{'before':null,'after':{'id':1,'note':'a'},'op':'u'}", "REPLICA IDENTITY FULL");
    REFUSE("", "{'before':null,'op':'d'}", "REPLICA IDENTITY FULL");
    REFUSE("", "{'before':{'id':1},'op':'d'}", "\"note\" of \"before\"");
    REFUSE("", "{'before':{'id':1,'note':" TOAST "},'op':'d'}", "placeholder");
    EXPECT("{'id':1}", INSERT, "insert (1,a)");
    fixture_free(f);
}

static void the_kafka_key_is_compared_with_the_primary_key(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4 key; note text key");
    EXPECT("{'id':1,'note':'a'}", INSERT, "insert (1,a)");
    Bytes key = f->event.key;
    EXPECT("{'note':'a','id':1}", "", "delete");
    assert_true(bytes_equal(f->event.key, key));
    EXPECT("Struct{note=a,id=1}", "", "delete");
    assert_true(bytes_equal(f->event.key, key));
    EXPECT("{'id':1}", INSERT, "insert (1,a)");
    assert_int_equal(f->event.kafka_key, KAFKA_KEY_OTHER);
    EXPECT("{'id':1}", "", "none");
    REFUSE("{'id':1}", "{'before':{'id':1},'op':'d'}", "names no row");
    REFUSE("{'id':1,'note':'a','x':2}", INSERT, "no log position");
    REFUSE("{'x':2}", INSERT, "\"x\" is neither in the declared primary key (id, note)");
    REFUSE("{'id':1,'id':1}", INSERT, "twice");
    REFUSE("{'id':null,'note':'a'}", "", "\"id\" of the Kafka key");
    REFUSE("{'id':", INSERT, "invalid JSON");
    EXPECT("1", INSERT, "insert (1,a)");
    assert_int_equal(f->event.kafka_key, KAFKA_KEY_OTHER);
    fixture_free(f);
}

static void placeholders_mark_columns_unchanged(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id text key; a varchar(5) required; b bytea");
    EXPECT("", "{'after':{'id':'k','a':" TOAST ",'b':" TOAST_BASE64 "},'op':'u'}",
           "update (k,,) unchanged a unchanged b");
    EXPECT("", "{'after':{'id':'k','a':" TOAST ",'b':null},'op':'c'}", "insert (k,,) unchanged a");
    EXPECT("{'id':'k'}", "{'after':{'id':" TOAST ",'a':'x','b':null},'op':'u'}", "update (k,x,)");
    REFUSE("", "{'after':{'id':" TOAST ",'a':'x','b':null},'op':'u'}", "placeholder");
    fixture_free(f);

    f = fixture_new("id int4 key; a json; b jsonb");
    EXPECT("", "{'after':{'id':1,'a':" TOAST ",'b':" TOAST "},'op':'u'}",
           "update (1,,) unchanged a unchanged b");
    fixture_free(f);

    f = fixture_new("id int4 key; b bytea");
    f->source.binary_handling = BINARY_HEX;
    EXPECT("", "{'after':{'id':1,'b':" TOAST "},'op':'u'}", "update (1,) unchanged b");
    fixture_free(f);
}

#define TOAST_CODES                                                                                \
    "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,"  \
    "108,117,101]"

static void arrays_have_placeholders_of_their_own(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "varchar(2)[]", "[" TOAST "]" },
        { "jsonb[]", "[" TOAST "]" },
        { "bytea[]", "[" TOAST_BASE64 "]" },
        { "int4[]", TOAST_CODES },
        { "int8[]", TOAST_CODES },
        { "date[]", TOAST_CODES },
        { "uuid[]", "['b68a35a7-17ad-35b3-af2a-ae46edb4545a']" },
    };
    Arena arena = { 0 };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Fixture *f = fixture_new(arena_printf(&arena, "id int4 key; a %s required", cases[i][0]));
        EXPECT("", arena_printf(&arena, "{'after':{'id':1,'a':%s},'op':'u'}", cases[i][1]),
               "update (1,) unchanged a");
        fixture_free(f);
    }
    arena_free(&arena);
}

static void columns_can_have_the_envelopes_names(void **state)
{
    (void)state;
    Fixture *f = fixture_new("schema text key; payload text key; op text; after int4");
    const char *event = "{'after':{'schema':'s','payload':'p','op':'d','after':1},'op':'c'}";
    EXPECT("{'schema':'s','payload':'p'}", event, "insert (s,p,d,1)");
    Bytes key = f->event.key;
    const char *keys[] = { "{'schema':'s','payload':'p'}",
                           "{'schema':{'type':'struct'},'payload':{'schema':'s','payload':'p'}}",
                           "{'schema':null,'payload':{'schema':'s','payload':'p'}}" };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        EXPECT(keys[i], "", "delete");
        assert_true(bytes_equal(f->event.key, key));
    }
    fixture_free(f);
}

#define SCALED(scale)                                                                              \
    "'schema':{'fields':[{'field':'after','fields':[{'field':'id','type':'bytes','name':"          \
    "'org.apache.kafka.connect.data.Decimal','parameters':{'scale':'" scale "'}}]}]}"
#define PAYLOAD "'payload':{'after':{'id':'BNI='},'op':'c'}"

static void each_record_goes_by_its_own_schema(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id numeric(10,3) key");
    EXPECT("", "{" SCALED("2") "," PAYLOAD "}", "insert (12.340)");
    EXPECT("", "{" SCALED("1") "," PAYLOAD "}", "insert (123.400)");
    EXPECT("", "{'schema':null," PAYLOAD "}", "insert (1.234)");
    EXPECT("", "{" PAYLOAD "," SCALED("2") "}", "insert (12.340)");
    Bytes key = f->event.key;
    EXPECT("{'id':'BNI='}", "", "delete");
    assert_true(bytes_equal(f->event.key, key));
    fixture_free(f);
}

static void positions_come_from_the_source_block(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4 key");
    EXPECT("", "{'source':{'ts_ms':1700000000123,'lsn':24023128},'op':'t','ts_ms':5}", "truncate");
    assert_int_equal(f->event.position, 24023128);
    assert_int_equal(f->event.time_ms, 1700000000123);
    EXPECT("", "{'source':{'file':'db1-bin.1000003','pos':154},'op':'t'}", "truncate");
    assert_int_equal(f->event.position, (UINT64_C(1000003) << 32) + 154);
    EXPECT("", "{'source':{'lsn':null,'other':'5'},'op':'t','lsn':3,'ts_ms':5}", "truncate");
    assert_int_equal(f->event.position, 0);
    assert_int_equal(f->event.time_ms, 0);
    fixture_free(f);
}

static Event with_source(Fixture *f, const char *members)
{
    EXPECT("", arena_printf(&f->arena, "{'source':{%s},'op':'t'}", members), "truncate");
    return f->event;
}

#define SQL_SERVER(commit, change, serial)                                                         \
    "'commit_lsn':'0000002a:" commit "','change_lsn':'0000002a:" change                            \
    "','event_serial_no':" serial

static void each_database_has_its_order(void **state)
{
    (void)state;
    static const char *const ascending[][5] = {
        { "'lsn':9", "'lsn':110,'sequence':'[null,\\'110\\']'" },
        { "'file':'b.09','pos':900,'row':0", "'file':'b.09','pos':900,'row':1",
          "'file':'b.09','pos':1000,'row':0", "'file':'b.10','pos':4,'row':0" },
        { SQL_SERVER("000001f0:0009", "000001e0:0002", "1"),
          SQL_SERVER("000001f0:0009", "000001e0:0002", "2"),
          SQL_SERVER("000001f0:0009", "000001e0:000a", "1"),
          SQL_SERVER("000001f0:0009", "000001e1:0001", "1"),
          SQL_SERVER("000001f0:000a", "00000100:0001", "1") },
        { "'scn':'8','commit_scn':null", "'scn':'9','commit_scn':'99'",
          "'scn':'10','commit_scn':'99'", "'scn':'5','commit_scn':'100'" },
    };
    Fixture *f = fixture_new("id int4 key");
    for (size_t i = 0; i < COUNT_OF(ascending); i++) {
        LogPosition last = { 0 };
        for (size_t j = 0; j < COUNT_OF(ascending[i]) && ascending[i][j]; j++) {
            LogPosition next = with_source(f, ascending[i][j]).key_position;
            assert_int_equal(position_compare(last, next), -1);
            last = next;
        }
    }
    fixture_free(f);
}

static void snapshots_and_transactions_are_marked(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4 key");
    assert_int_equal(with_source(f, "'snapshot':'false'").snapshot, SNAPSHOT_NONE);
    assert_int_equal(with_source(f, "'snapshot':null").snapshot, SNAPSHOT_NONE);
    assert_int_equal(with_source(f, "'snapshot':true").snapshot, SNAPSHOT_ROW);
    assert_int_equal(with_source(f, "'snapshot':'last'").snapshot, SNAPSHOT_LAST);
    assert_int_equal(with_source(f, "'snapshot':'incremental'").snapshot, SNAPSHOT_INCREMENTAL);

    EXPECT("", "{'op':'t','transaction':null}", "truncate");
    assert_int_equal(f->event.transaction, 0);
    EXPECT("",
           "{'op':'t','transaction':{'id':'900:1064','total_order':3,'data_collection_order':2}}",
           "truncate");
    assert_int_equal(f->event.transaction, transaction_identity(bytes_str("900:1000")));
    assert_int_equal(f->event.total_order, 3);
    assert_int_equal(f->event.collection_order, 2);
    static const char *const distinct[][2] = { { "900:1", "901:1" },
                                               { "3e11fa47-71ca:1", "3e11fa47-71ca:2" },
                                               { "00000020:00000100:0003",
                                                 "00000020:00000100:0004" } };
    for (size_t i = 0; i < COUNT_OF(distinct); i++)
        assert_int_not_equal(transaction_identity(bytes_str(distinct[i][0])),
                             transaction_identity(bytes_str(distinct[i][1])));
    fixture_free(f);
}

static void a_bad_event_says_what_is_wrong(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4 key; note text required");
    REFUSE("", "{'after':{'id':1,'notes':'a'},'op':'c'}", "\"note\" is missing");
    REFUSE("", "{'after':{'id':1,'notes':'a'},'op':'c'}", "Did you mean \"notes\"");
    REFUSE("", "{'after':{'id':1,'note':null},'op':'c'}", "NOT NULL");
    REFUSE("", "{'after':null,'op':'c'}", "no row");
    REFUSE("", "{'after':'{}','op':'c'}", "\"after\" is a string");
    REFUSE("", "{'after':null,'after':null,'op':'t'}", "twice");
    REFUSE("", "{'op':'x'}", "unknown operation \"x\"");
    REFUSE("", "{'id':1,'note':'a'}", "\"op\" is missing");
    REFUSE("", "[]", "not a JSON object");
    REFUSE("", "{'op':'t'", "byte 10: the text ends too soon");
    REFUSE("", "{'op':'t'}}", "byte 11");
    assert_refused(fixture_decode_bytes(f, bytes_str(""), bytes_of("\0\0\0\0\1x", 6)), "Avro");
    fixture_free(f);
}

static const char *nested(Fixture *f, int depth)
{
    char open[128] = "", close[128] = "";
    memset(open, '[', (size_t)depth - 2);
    memset(close, ']', (size_t)depth - 2);
    return arena_printf(&f->arena, "{'after':{'id':1,'x':%s%s},'op':'c'}", open, close);
}

static void nesting_is_limited_on_every_path(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4 key");
    EXPECT("", nested(f, 64), "insert (1)");
    REFUSE("", nested(f, 65), "nested more than 64 deep");
    fixture_free(f);
}

/* The string's contents begin at byte 7. */
static void invalid_utf8_is_reported_at_its_first_byte(void **state)
{
    (void)state;
    Fixture *f = fixture_new("id int4 key");
    REFUSE("", "{'x':'\xff'}", "byte 7: invalid UTF-8");
    REFUSE("", "{'x':'é-€\xe2\x82'}", "byte 13: invalid UTF-8");
    REFUSE("", "{'x':'é\xa9'}", "byte 9: invalid UTF-8");
    REFUSE("", "{'x':'é\\n\xc0\x80'}", "byte 11: invalid UTF-8");
    REFUSE("", "{'x':'\xf4\x90\x80\x80\\q'}", "byte 7: invalid UTF-8");
    REFUSE("", "{'x':'é\\q\xff'}", "byte 9: invalid escape");
    fixture_free(f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_keyed_source_follows_each_operation),
        cmocka_unit_test(an_update_without_a_kafka_key_can_move_its_row),
        cmocka_unit_test(a_keyless_source_needs_the_old_row),
        cmocka_unit_test(the_kafka_key_is_compared_with_the_primary_key),
        cmocka_unit_test(placeholders_mark_columns_unchanged),
        cmocka_unit_test(arrays_have_placeholders_of_their_own),
        cmocka_unit_test(columns_can_have_the_envelopes_names),
        cmocka_unit_test(each_record_goes_by_its_own_schema),
        cmocka_unit_test(positions_come_from_the_source_block),
        cmocka_unit_test(each_database_has_its_order),
        cmocka_unit_test(snapshots_and_transactions_are_marked),
        cmocka_unit_test(a_bad_event_says_what_is_wrong),
        cmocka_unit_test(invalid_utf8_is_reported_at_its_first_byte),
        cmocka_unit_test(nesting_is_limited_on_every_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
