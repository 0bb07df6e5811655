/*
 * Reads Avro's object container files. avro-c's reader is not used, because it allocates whatever
 * length a file claims.
 */
#pragma once

#include "freshet/base/error.h"
#include "freshet/kafka/message.h"

#define AVRO_CONTAINER_MAGIC "Obj\x01"

enum { AVRO_BLOCK_MAX_MB = 64 };

/* Gives the next `len` bytes of the file, valid until the next call; fewer only at its end. */
typedef bool ContainerInput(void *context, size_t len, Bytes *out, Error *err);

typedef struct AvroContainer AvroContainer;

/* Reads the header. */
AvroContainer *avro_container_open(ContainerInput *input, void *context, Error *err);
void avro_container_close(AvroContainer *container);

/* The next record, which is valid until the next call. False at the end, or with `err` set. */
bool avro_container_next(AvroContainer *container, Bytes *record, Error *err);

/* For any thread: the record as a value with its schema in a header. */
Message avro_container_message(const AvroContainer *container, Bytes record);
