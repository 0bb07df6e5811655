/* Completes a draft with its repair state and its record, and submits it. */
#include "mirror_replace.h"

#include "engine/state/mirror_draft.h"
#include "freshet/base/log.h"

/* A source's record begins with its offsets, and the rest reads as zeros. */
static void submit(WorkerRequests *requests, const Source *source, const char *draft,
                   const Offsets *from)
{
    Buf record = { 0 };
    offsets_encode(from, &record);
    mirror_draft_submit(source->node.store, draft, source->node.prefix, buf_bytes(&record));
    buf_free(&record);
    requests_reopen(requests);
}

void mirror_replace_from_cut(WorkerRequests *requests, const Source *source, const char *draft,
                             const Cut *cut, const Offsets *from, bool differs_from_topic)
{
    repair_state_draft_from_cut(source->def, source->node.store, draft, cut, differs_from_topic);
    submit(requests, source, draft, from);
}

void mirror_replace_from_snapshot(WorkerRequests *requests, const Source *source,
                                  const Offsets *from)
{
    log_write(LOG_INFO, "source \"%s\": a whole snapshot has passed; starting over from it",
              source->def->name.display);
    char draft[DRAFT_PREFIX_SIZE];
    mirror_draft_name(draft);
    repair_state_draft_from_snapshot(source->def, source->node.store, draft,
                                     mirror_table_count(source->node.mirror));
    submit(requests, source, draft, from);
}

void mirror_replace_from_offsets(WorkerRequests *requests, const Source *source,
                                 const Offsets *from)
{
    char draft[DRAFT_PREFIX_SIZE];
    mirror_draft_name(draft);
    mirror_replace_from_cut(requests, source, draft, &(Cut){ 0 }, from, false);
}
