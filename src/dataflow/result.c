/* Sends a pipeline's deltas to pending and to the result's mirror, and tracks what is published. */
#include "freshet/dataflow/result.h"

#include "pending.h"

void result_init(Result *result, const ProjectTable *spec, Store *store)
{
    *result = (Result){ .mirror_def = { .name = spec->def.name, .schema = spec->plan->schema },
                        .awaits_first_refresh = true };
    edge_list_init(&result->edges, store, NULL);
}

void result_open_pending(Result *result, const ProjectTable *spec, Store *store, const char *prefix)
{
    result->pending = pending_new(store, prefix, spec);
}

void result_open_mirror(Result *result, Store *store, const char *prefix)
{
    result->mirror = mirror_new(&(MirrorOptions){ .source = &result->mirror_def,
                                                  .store = store,
                                                  .prefix = prefix,
                                                  .emit = edge_list_push,
                                                  .context = &result->edges });
}

void result_close(Result *result)
{
    if (result->pending)
        pending_free(result->pending);
    if (result->mirror)
        mirror_free(result->mirror);
    edge_list_free(&result->edges);
}

void result_take(void *context, const Delta *delta)
{
    Result *result = context;
    pending_add(result->pending, delta);
    if (result->mirror)
        mirror_apply_delta(result->mirror, delta);
}

void result_reset(Result *result)
{
    pending_free(result->pending);
    result->pending = NULL;
    result->awaits_first_refresh = true;
    result->is_sealed = false;
    result->published = (Checksum){ 0 };
    if (result->mirror)
        mirror_clear(result->mirror);
}

void result_seal(Result *result, const Output *output)
{
    result->sealed = pending_seal(result->pending, result->published, output);
    result->is_sealed = true;
}

void result_confirm(Result *result)
{
    pending_confirm(result->pending);
    result->published = result->sealed;
    result->is_sealed = result->awaits_first_refresh = false;
}

void result_unseal(Result *result)
{
    pending_unseal(result->pending);
    result->is_sealed = false;
}

bool result_has_changes(const Result *result)
{
    return !pending_is_empty(result->pending);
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
