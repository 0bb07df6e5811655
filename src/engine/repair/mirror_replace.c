/* Completes a draft with its repair state and its record, and submits it. */
#include "mirror_replace.h"

#include "engine/state/mirror_draft.h"
#include "freshet/base/log.h"

/* A source's record begins with its offsets, and the rest reads as zeros. */
static void submit(WorkerRequests *requests, const Source *source, const char *draft_prefix,
                   const Offsets *from)
{
    rejected_events_copy_unsent(&source->rejects, source->node.store, draft_prefix);
    source_topic_save(&source->topic, source->node.store, draft_prefix);
    Buf record = { 0 };
    offsets_encode(from, &record);
    mirror_draft_submit(source->node.store, draft_prefix, source->node.prefix, buf_bytes(&record));
    buf_free(&record);
    requests_reopen(requests);
}

void mirror_replace_from_bootstrap(WorkerRequests *requests, const Source *source,
                                   const char *draft_prefix, const BootstrapSnapshot *snapshot,
                                   const Offsets *from, bool differs_from_topic)
{
    repair_state_draft_from_bootstrap(source->def, source->node.store, draft_prefix, snapshot,
                                      differs_from_topic);
    submit(requests, source, draft_prefix, from);
}

void mirror_replace_from_snapshot(WorkerRequests *requests, const Source *source,
                                  const Offsets *from)
{
    log_write(LOG_INFO, "source \"%s\": a whole snapshot has passed; starting over from it",
              source->def->name.display);
    char draft_prefix[DRAFT_PREFIX_SIZE];
    mirror_draft_name(draft_prefix);
    repair_state_draft_from_snapshot(source->def, source->node.store, draft_prefix,
                                     mirror_table_count(source->node.mirror));
    submit(requests, source, draft_prefix, from);
}

void mirror_replace_from_offsets(WorkerRequests *requests, const Source *source,
                                 const Offsets *from)
{
    char draft_prefix[DRAFT_PREFIX_SIZE];
    mirror_draft_name(draft_prefix);
    mirror_replace_from_bootstrap(requests, source, draft_prefix, &(BootstrapSnapshot){ 0 }, from,
                                  false);
}
