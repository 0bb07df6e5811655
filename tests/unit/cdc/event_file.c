/* Tests how the lines of a file become messages. */
#include "unit/cdc/fixture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "freshet/cdc/event_file.h"

/* Each message as "line partition:offset key|value", then any error. */
static void list_messages(const char *path, Buf *out)
{
    Error err = { 0 };
    EventFile *file = event_file_open(path, &err);
    for (Message message; file && event_file_next(file, &message, &err);)
        buf_printf(out, "%" PRIu64 " %d:%" PRId64 " %.*s|%.*s\n", event_file_line(file),
                   message.partition, message.offset, BYTES_ARGS(message.key),
                   BYTES_ARGS(message.value));
    if (error_is_set(&err)) {
        buf_put_str(out, "error: ");
        error_format(&err, out);
    } else {
        uint64_t bytes_read, total;
        event_file_progress(file, &bytes_read, &total);
        assert_true(bytes_read == total || strcmp(path, "-") == 0);
    }
    error_clear(&err);
    event_file_close(file);
}

static void list_contents(Bytes contents, Buf *out)
{
    char path[] = P_tmpdir "/freshet-events-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, contents.data, contents.len), contents.len);
    close(fd);
    list_messages(path, out);
    unlink(path);
}

static void expect(const char *contents, const char *messages)
{
    Buf out = { 0 };
    list_contents(bytes_str(contents), &out);
    assert_string_equal(buf_str(&out), messages);
    buf_free(&out);
}

static void refuse(Bytes contents, const char *words)
{
    Buf out = { 0 };
    list_contents(contents, &out);
    assert_refused(buf_str(&out), words);
    buf_free(&out);
}

static void line_endings_and_marks_do_not_matter(void **state)
{
    (void)state;
    expect("", "");
    expect("\xef\xbb\xbf{}\r\n\r\n \t\n[1]", "1 0:0 |{}\n4 0:1 |[1]\n");
    expect("{}\r\r1\t\r\xef\xbb\xbf{}\n{}\r", "1 0:0 |{}\n3 0:1 1|\n4 0:2 |{}\n5 0:3 |{}\n");
    expect("```json\n// a {\n{},\n% Reached end\n#1\t{}\n```", "3 0:0 |{}\n5 0:1 #1|{}\n");
}

static void a_value_goes_on_while_its_brackets_are_open(void **state)
{
    (void)state;
    expect("{\r\n \"a\": \"}\\\"\"\r\n}\r\n{}\n7\t{\n\n\"b\":\t[\n  {}\n]}",
           "1 0:0 |{\r\n \"a\": \"}\\\"\"\r\n}\n4 0:1 |{}\n5 0:2 7|{\n\n\"b\":\t[\n  {}\n]}\n");
    expect("{\n\t\"a\": oops\n}", "1 0:0 |{\n\t\"a\": oops\n}\n");
}

static void a_line_that_was_cut_short_leaves_the_next_alone(void **state)
{
    (void)state;
    expect("{\"a\":\n{}\n{\"a\n 1\n1\t{\n2\t{}\n{\n\t{}\n{\n",
           "1 0:0 |{\"a\":\n2 0:1 |{}\n3 0:2 |{\"a\n4 0:3 |1\n5 0:4 1|{\n6 0:5 2|{}\n7 0:6 |{\n"
           "8 0:7 |{}\n9 0:8 |{\n");
}

static void an_array_gives_its_elements(void **state)
{
    (void)state;
    expect("[]\n[null,{\"a\":\"],\"}]\n[\r {\r },\r\r {},\r]\n{}",
           "2 0:0 |null\n2 0:1 |{\"a\":\"],\"}\n4 0:2 |{\n }\n7 0:3 |{}\n9 0:4 |{}\n");
    refuse(bytes_str("\n[\n"), ":2: the file ends before this array is closed");
}

static void a_recording_keeps_its_heading_when_reformatted(void **state)
{
    (void)state;
    expect("{\n \"columns\": [],\n \"freshet_recording\": 1\n}\n[\n null\n]",
           "5 0:0 |[\n null\n]\n");
    expect("[{\"freshet_recording\":1,\"columns\":[]},[null]]", "1 0:0 |[null]\n");
    refuse(bytes_str("{\"freshet_recording\":1}\n{\"freshet_recording\":1}"),
           ":2: a second recording");
}

/* Every position in these lines falls on the end of a read once. */
static void line_ends_are_counted_across_reads(void **state)
{
    (void)state;
    static const char tail[] = "{}\r\n{\r\n}\r[\r{}]\r\n{}";
    for (int before = 0; before < (int)sizeof tail; before++) {
        Buf contents = { 0 };
        buf_printf(&contents, "%*s%s", 256 * 1024 - before, "", tail);
        expect(buf_str(&contents), "1 0:0 |{}\n2 0:1 |{\r\n}\n5 0:2 |{}\n6 0:3 |{}\n");
        buf_free(&contents);
    }
}

static void an_array_may_be_longer_than_a_line(void **state)
{
    (void)state;
    Buf contents = { 0 }, out = { 0 };
    for (int i = 0; i <= EVENT_LINE_MAX_MB; i++)
        buf_printf(&contents, "%s{}%*s", i ? "," : "[", 1 << 20, "");
    buf_put_str(&contents, "]");
    list_contents(buf_bytes(&contents), &out);
    assert_non_null(strstr(buf_str(&out), "1 0:64 |{}\n"));
    assert_null(strstr(buf_str(&out), "error"));
    buf_free(&contents);
    buf_free(&out);
}

static void a_tab_after_the_first_value_ends_the_key(void **state)
{
    (void)state;
    expect("{\"id\":1}\t{\"op\":\t1}\n", "1 0:0 {\"id\":1}|{\"op\":\t1}\n");
    expect("{\"id\":\t1}\t\r\n", "1 0:0 {\"id\":\t1}|\n");
    expect("{\"op\":\"c\",\"after\":1}\t", "1 0:0 {\"op\":\"c\",\"after\":1}|\n");
    expect("\t{\"op\":\t\"t\"}\n", "1 0:0 |{\"op\":\t\"t\"}\n");
    expect("{\"op\":\"c\",\"after\":{}}\t\n", "1 0:0 |{\"op\":\"c\",\"after\":{}}\t\n");
    expect("null\t{}\n", "1 0:0 null|{}\n");
}

static void kcat_lines_bring_their_own_place(void **state)
{
    (void)state;
    expect("{\"topic\":\"t\",\"partition\":2,\"offset\":40,\"key\":\"{\\\"id\\\":1}\","
           "\"payload\":\"{\\\"a\\\":\\\"\\\\n\\\"}\"}\n"
           "{\"key\": \"k\", \"offset\": 41, \"partition\": 0, \"payload\": null}\n"
           "{\"topic\":\"t\",\"partition\":1,\"offset\":0,\"key\":null,\"payload\":{}}\n"
           "{\"payload\":{},\"schema\":null}\n",
           "1 2:40 {\"id\":1}|{\"a\":\"\\n\"}\n2 0:41 k|\n3 1:0 |{}\n"
           "4 0:0 |{\"payload\":{},\"schema\":null}\n");
    refuse(bytes_str("\n{\"partition\":-1,\"offset\":0,\"payload\":null}"),
           ":2: field \"partition\"");
}

static void lines_cross_reads_up_to_the_limit(void **state)
{
    (void)state;
    Buf contents = { 0 }, messages = { 0 };
    for (int i = 0; i < 2000; i++) {
        int width = i == 1000 ? 700000 : i;
        buf_printf(&contents, "%0*d\n", width, i);
        buf_printf(&messages, "%d 0:%d |%0*d\n", i + 1, i, width, i);
    }
    expect(buf_str(&contents), buf_str(&messages));

    size_t len = ((size_t)EVENT_LINE_MAX_MB << 20) + 1;
    refuse(bytes_of(memset(buf_reserve(&contents, len), 'x', len), len), ":1: the line is longer");
    buf_free(&contents);
    buf_free(&messages);
}

static void standard_input_is_a_dash(void **state)
{
    (void)state;
    int ends[2], saved = dup(STDIN_FILENO);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "1\n2", 3), 3);
    close(ends[1]);
    dup2(ends[0], STDIN_FILENO);
    Buf out = { 0 };
    list_messages("-", &out);
    dup2(saved, STDIN_FILENO);
    close(saved);
    close(ends[0]);
    assert_string_equal(buf_str(&out), "1 0:0 |1\n2 0:1 |2\n");
    buf_free(&out);
}

static void other_kinds_of_file_are_named(void **state)
{
    (void)state;
    refuse(bytes_of("\xff\xfe{\0", 4), "UTF-16");
    refuse(bytes_of("\0{\0}", 4), "UTF-16");
    refuse(bytes_str("\x1f\x8b\x08"), "compressed with gzip");
    refuse(bytes_str("Obj\x01"), "Avro container is damaged");
    Buf out = { 0 };
    list_messages(".", &out);
    assert_refused(buf_str(&out), "folder");
    out.len = 0;
    list_messages("no/such/file", &out);
    assert_refused(buf_str(&out), "No such file");
    buf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(line_endings_and_marks_do_not_matter),
        cmocka_unit_test(a_value_goes_on_while_its_brackets_are_open),
        cmocka_unit_test(a_line_that_was_cut_short_leaves_the_next_alone),
        cmocka_unit_test(an_array_gives_its_elements),
        cmocka_unit_test(a_recording_keeps_its_heading_when_reformatted),
        cmocka_unit_test(line_ends_are_counted_across_reads),
        cmocka_unit_test(an_array_may_be_longer_than_a_line),
        cmocka_unit_test(a_tab_after_the_first_value_ends_the_key),
        cmocka_unit_test(kcat_lines_bring_their_own_place),
        cmocka_unit_test(lines_cross_reads_up_to_the_limit),
        cmocka_unit_test(standard_input_is_a_dash),
        cmocka_unit_test(other_kinds_of_file_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
