/* Queries the end offsets of topics through a temporary blocking reader. */
#include "freshet/kafka/ends.h"

#include "freshet/kafka/browser.h"

bool ends_measure(const KafkaConfig *config, const char *const *topics, size_t count, Offsets *ends,
                  Error *err)
{
    if (count == 0)
        return true;
    Browser *reader = browser_new(config, NULL, err);
    Extent watermarks = { 0 };
    bool ok = reader != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        ok = browser_measure(reader, topics[i], &watermarks, err);
        offsets_copy(&ends[i], &watermarks.high);
    }
    extent_free(&watermarks);
    browser_free(reader);
    return ok;
}
