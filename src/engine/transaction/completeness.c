/*
 * Within one run of the connector no event comes twice, so a table's part is whole when its count
 * reaches the END's. After a crash the next run resumes in mid-transaction; it may number the rest
 * from 1 again, and send an END that counts only those. Then only the newest run's events are
 * counted. They must run without a gap up to the END's number, and since all that came before them
 * was acknowledged by Kafka, it is enough to have read each partition to where it then ended.
 */
#include "completeness.h"

static bool runs_up_to(const TableCount *count, uint64_t last)
{
    if (count->run == 0 && count->has_repeats)
        return count->highest >= last;
    return last == 0 ||
           (count->highest == last && count->count == count->highest - count->lowest + 1);
}

static void check_table(Completeness *completeness, const Transaction *transaction,
                        ExpectedEvents due, const TableCount *count)
{
    bool is_renumbered = transaction->begin_count > 1;
    completeness->expected += due.count;
    completeness->has_matched |= count->count > 0;
    completeness->is_exact &= count->count == due.count && count->highest == due.count;
    if (!is_renumbered && count->count > due.count)
        return;
    if ((is_renumbered || transaction->ended_again || count->has_repeats) &&
        (runs_up_to(count, due.count) || runs_up_to(count, due.recount)))
        return;
    if (count->count > due.count ||
        __builtin_add_overflow(completeness->missing, due.count - count->count,
                               &completeness->missing))
        completeness->missing = UINT64_MAX;
}

static bool is_listed(const Transaction *transaction, const TableCount *count)
{
    for (size_t i = 0; i < transaction->expected_count; i++) {
        if (count_is_of(count, transaction->expected[i].collection))
            return true;
    }
    return false;
}

static const TableCount *find_count(const EventCounts *counts, uint64_t collection)
{
    for (size_t i = 0; i < counts->table_count; i++) {
        if (count_is_of(&counts->tables[i], collection))
            return &counts->tables[i];
    }
    return NULL;
}

Completeness completeness_of(const Transaction *transaction, size_t source,
                             const EventCounts *counts, const TopicTables *tables)
{
    Completeness completeness = { .is_exact = transaction->begin_count <= 1 };
    const TableCount nothing = { 0 }, *unlisted = NULL;
    for (size_t i = 0; i < counts->table_count; i++) {
        completeness.seen += counts->tables[i].count;
        if (!is_listed(transaction, &counts->tables[i]))
            unlisted = &counts->tables[i];
    }
    for (size_t i = 0; i < transaction->expected_count; i++) {
        const ExpectedEvents *due = &transaction->expected[i];
        /* A table with several sources is listed once for each. */
        bool is_named = due->source == source;
        while (i + 1 < transaction->expected_count &&
               transaction->expected[i + 1].collection == due->collection)
            is_named |= transaction->expected[++i].source == source;
        const TableCount *count = find_count(counts, due->collection);
        /* Events that name no table, or spell it otherwise, are of the one that the source names.
         */
        if (!count && is_named) {
            count = unlisted ? unlisted : &nothing;
            unlisted = NULL;
        }
        Presence presence = count ? PRESENCE_HERE : topic_tables_find(tables, due->collection);
        if (presence == PRESENCE_HERE)
            check_table(&completeness, transaction, *due, count ? count : &nothing);
        completeness.has_unknown |= presence == PRESENCE_UNKNOWN && due->source == NO_SOURCE;
    }
    completeness.has_unlisted = unlisted != NULL;
    completeness.is_exact &= !completeness.has_unlisted && !completeness.has_unknown;
    return completeness;
}
