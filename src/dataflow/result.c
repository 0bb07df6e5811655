/* Updates, saves and loads what has been published of a table's result. */
#include "freshet/dataflow/result.h"

void result_note_confirmed(Result *result)
{
    result->published = result->sealed;
    result->is_sealed = result->awaits_first_refresh = false;
}

static void put_checksum(Buf *out, Checksum checksum)
{
    buf_put_signed(out, checksum.count);
    buf_put_be64(out, checksum.hash);
}

static Checksum take_checksum(Bytes *in)
{
    int64_t count = take_signed(in);
    return (Checksum){ count, take_be64(in) };
}

void result_save(const Result *result, Buf *out)
{
    buf_put_byte(out, result->awaits_first_refresh);
    put_checksum(out, result->published);
    buf_put_byte(out, result->is_sealed);
    put_checksum(out, result->sealed);
}

void result_load(Result *result, Bytes *in)
{
    result->awaits_first_refresh = take_byte(in);
    result->published = take_checksum(in);
    result->is_sealed = take_byte(in);
    result->sealed = take_checksum(in);
}
