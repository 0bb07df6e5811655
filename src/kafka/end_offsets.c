/* Queries the end offsets of topics through a temporary blocking reader. */
#include "freshet/kafka/end_offsets.h"

#include "freshet/kafka/blocking_reader.h"

bool end_offsets_of_sources(const KafkaConfig *config, const SourceDef *const *sources,
                            size_t count, NamedOffsets *ends, Error *err)
{
    if (count == 0)
        return true;
    BlockingReader *reader = blocking_reader_new(config, NULL, err);
    Watermarks watermarks = { 0 };
    bool ok = reader != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        ok = blocking_reader_source_watermarks(reader, sources[i], &ends[i].partitions, &watermarks,
                                               err);
        offsets_copy(&ends[i].offsets, &watermarks.high);
    }
    watermarks_free(&watermarks);
    blocking_reader_free(reader);
    return ok;
}
