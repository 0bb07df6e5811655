/* See ends.h. */
#include "freshet/kafka/ends.h"

#include "freshet/kafka/browser.h"

bool ends_measure(const KafkaConfig *config, const char *const *topics, size_t count, Offsets *ends,
                  Error *err)
{
    if (count == 0)
        return true;
    Browser *browser = browser_new(config, NULL, err);
    Extent extent = { 0 };
    bool ok = browser != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        ok = browser_measure(browser, topics[i], &extent, err);
        offsets_copy(&ends[i], &extent.high);
    }
    extent_free(&extent);
    browser_free(browser);
    return ok;
}
