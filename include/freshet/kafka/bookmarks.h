/* Commits offsets to a consumer group, for tools that show lag. Freshet never reads them back. */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/kafka/offsets.h"

typedef struct Bookmarks Bookmarks;

Bookmarks *bookmarks_new(const KafkaConfig *config, const char *group, Error *err);
void bookmarks_free(Bookmarks *bookmarks);

/* Does not wait for Kafka. */
void bookmarks_commit(Bookmarks *bookmarks, const char *topic, const Offsets *offsets);

/* Whether any commit has failed since the last call. */
bool bookmarks_take_failure(Bookmarks *bookmarks);

/* Gives Kafka until then to answer what has been committed. */
void bookmarks_flush(Bookmarks *bookmarks, int64_t deadline_ms);
