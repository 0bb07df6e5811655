/*
 * Decides, table by table, whether all of a transaction's events have arrived.
 *
 * Within one run of the connector no event comes twice. So a table's events are complete when their
 * count reaches the count in the END record.
 *
 * After a crash, the connector's next run resumes in the middle of the transaction. It may number
 * the remaining events from 1 again, and send an END that counts only those. In that case only the
 * newest run's events are counted, and their numbers must have no gap up to the END's count. Kafka
 * had acknowledged all the events before them, so those have arrived once each partition has been
 * read to where it ended at that time.
 */
#include "completeness.h"

/* Whether the numbers of the counted events end at `last`, with no gap before it. */
static bool has_all_numbers_up_to(const TableCount *count, uint64_t last)
{
    if (count->run == 0 && count->has_repeats)
        return count->highest >= last;
    return last == 0 ||
           (count->highest == last && count->count == count->highest - count->lowest + 1);
}

static void check_table(Completeness *completeness, const Transaction *transaction,
                        ExpectedEvents expected, const TableCount *count)
{
    bool is_renumbered = transaction->begin_count > 1;
    completeness->expected += expected.count;
    completeness->has_matched |= count->count > 0;
    completeness->is_exact &= count->count == expected.count && count->highest == expected.count;
    if (!is_renumbered && count->count > expected.count)
        return;
    if ((is_renumbered || transaction->ended_again || count->has_repeats) &&
        (has_all_numbers_up_to(count, expected.count) ||
         has_all_numbers_up_to(count, expected.latest_count)))
        return;
    if (count->count > expected.count ||
        __builtin_add_overflow(completeness->missing, expected.count - count->count,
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
        const ExpectedEvents *expected = &transaction->expected[i];
        /* A table with several sources is listed once for each. */
        bool is_named = expected->source == source;
        while (i + 1 < transaction->expected_count &&
               transaction->expected[i + 1].collection == expected->collection)
            is_named |= transaction->expected[++i].source == source;
        const TableCount *count = find_count(counts, expected->collection);
        /*
         * If the END names the source's table and no events have that name, then the events that
         * name no table, or spell it differently, are taken to be that table's.
         */
        if (!count && is_named) {
            count = unlisted ? unlisted : &nothing;
            unlisted = NULL;
        }
        TableLocation location =
            count ? LOCATION_THIS_TOPIC : topic_tables_find(tables, expected->collection);
        if (location == LOCATION_THIS_TOPIC)
            check_table(&completeness, transaction, *expected, count ? count : &nothing);
        completeness.has_unknown |= location == LOCATION_UNKNOWN && expected->source == NO_SOURCE;
    }
    completeness.has_unlisted = unlisted != NULL;
    completeness.is_exact &= !completeness.has_unlisted && !completeness.has_unknown;
    return completeness;
}
