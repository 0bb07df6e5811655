/*
 * Lets a copy of a decoder take some messages before the original has had the earlier ones.
 *
 * A message's outcome can depend on earlier messages: on the fields that keys have had, on the
 * schema of the last envelope, and so on. But such things seldom change. So the copy assumes that
 * they will not, and the assumption is checked when it is the messages' turn. If it was wrong, or
 * the copy has come across something new, the original must decode the messages again.
 */
#pragma once

#include "freshet/cdc/decoder.h"

typedef struct Speculation Speculation;

/* It rises whenever the decoder learns something that lasts, such as a table's name or drift. */
uint64_t decoder_version(const Decoder *decoder);

/*
 * Makes `*copy` ready to go on from where `original` is. `*copy` is NULL at first, may be replaced,
 * and must be freed before the original. A copy never waits for the schema registry: it fails with
 * an error for which registry_is_awaited is true.
 */
Speculation *speculation_begin(const Decoder *original, Decoder **copy);
void speculation_end(Speculation *speculation, Decoder *copy);

/*
 * Call it when the original has had all the earlier messages. Returns whether it would have given
 * the same events and errors as the copy. If so, it now is as if it had decoded the messages.
 */
bool speculation_accept(const Speculation *speculation, Decoder *original);

/* Accepts NULL. */
void speculation_free(Speculation *speculation);
