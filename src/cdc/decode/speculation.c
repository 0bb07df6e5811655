/*
 * A decoder carries two kinds of things from one message to the next. Most only grow, and soon
 * stop: those are counted by its version, and only the original may add to them. The last envelope
 * and the count of proofs about NULLs change all the time, so for those a speculation records what
 * it assumed, whether that mattered, and what it leaves behind.
 */
#include "speculation.h"

#include "decoder_internal.h"
#include "freshet/base/memory.h"

typedef struct Carried {
    LastEnvelope envelope;
    uint32_t null_proofs;
} Carried;

struct Speculation {
    uint64_t version;
    bool has_diverged;
    Carried assumed, left;
    MessageRun run;
};

uint64_t decoder_version(const Decoder *decoder)
{
    return column_matcher_version(decoder->matcher) + avro_framer_version(decoder->framer) +
           event_builder_has_misleading_keys(decoder->builder) + decoder->tables.count;
}

static Decoder *copy_decoder(const Decoder *original)
{
    Decoder *copy = decoder_new(original->source, original->options);
    column_matcher_inherit(copy->matcher, original->matcher);
    avro_framer_inherit(copy->framer, original->framer);
    event_builder_inherit(copy->builder, original->builder);
    table_names_inherit(&copy->tables, &original->tables);
    return copy;
}

static void copy_envelope(LastEnvelope *to, const LastEnvelope *from)
{
    to->wires.len = 0;
    buf_put_bytes(&to->wires, buf_bytes(&from->wires));
    to->database = from->database;
}

static void save(const Decoder *decoder, Carried *out)
{
    copy_envelope(&out->envelope, &decoder->last_envelope);
    out->null_proofs = decoder->null_proofs;
}

static void set_last_envelope(Decoder *decoder, const LastEnvelope *envelope)
{
    copy_envelope(&decoder->last_envelope, envelope);
    decoder->copied_wires = NULL;
}

Speculation *speculation_begin(const Decoder *original, Decoder **copy)
{
    Speculation *speculation = MEM_NEW(Speculation, 1);
    speculation->version = decoder_version(original);
    save(original, &speculation->assumed);
    if (!*copy || (*copy)->has_diverged || decoder_version(*copy) != speculation->version) {
        decoder_free(*copy);
        *copy = copy_decoder(original);
    }
    set_last_envelope(*copy, &original->last_envelope);
    (*copy)->null_proofs = original->null_proofs;
    (*copy)->run = (MessageRun){ 0 };
    avro_framer_forget_last((*copy)->framer);
    return speculation;
}

void speculation_end(Speculation *speculation, Decoder *copy)
{
    speculation->has_diverged = copy->has_diverged = decoder_version(copy) != speculation->version;
    speculation->run = copy->run;
    save(copy, &speculation->left);
}

static bool envelopes_equal(const LastEnvelope *a, const LastEnvelope *b)
{
    const WireType *left = (const WireType *)a->wires.data;
    const WireType *right = (const WireType *)b->wires.data;
    bool is_equal = a->database == b->database && a->wires.len == b->wires.len;
    for (size_t i = 0; is_equal && i < a->wires.len / sizeof(WireType); i++)
        is_equal = wire_equal(&left[i], &right[i]);
    return is_equal;
}

/* Whether the same events have their headers read, from either count of proofs. */
static bool proofs_agree(uint32_t a, uint32_t b, uint32_t leading_proofs)
{
    return a == b || MAX(a, b) + leading_proofs <= NULL_PROOFS_WANTED;
}

bool speculation_accept(const Speculation *speculation, Decoder *original)
{
    const MessageRun *run = &speculation->run;
    const Carried *assumed = &speculation->assumed, *left = &speculation->left;
    if (speculation->has_diverged || speculation->version != decoder_version(original) ||
        !proofs_agree(assumed->null_proofs, original->null_proofs, run->leading_proofs) ||
        (run->uses_earlier_envelope &&
         !envelopes_equal(&assumed->envelope, &original->last_envelope)))
        return false;
    if (run->has_envelope)
        set_last_envelope(original, &left->envelope);
    original->null_proofs =
        run->has_defaulted ? left->null_proofs
                           : MIN(original->null_proofs + run->leading_proofs, NULL_PROOFS_WANTED);
    avro_framer_forget_last(original->framer);
    return true;
}

void speculation_free(Speculation *speculation)
{
    if (!speculation)
        return;
    buf_free(&speculation->assumed.envelope.wires);
    buf_free(&speculation->left.envelope.wires);
    free(speculation);
}
