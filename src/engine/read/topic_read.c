/* Sends a read request only when what is wanted differs from what is running. */
#include "topic_read.h"

void topic_read_init(TopicRead *read, BatchSupplier supplier, size_t topic)
{
    *read = (TopicRead){ .supplier = supplier, .topic = topic };
}

void topic_read_free(TopicRead *read)
{
    offsets_free(&read->goal);
}

static void send_request(TopicRead *read, ReadRequest request)
{
    request.topic = read->topic;
    request.epoch = ++read->epoch;
    read->is_running = request.from != NULL;
    read->supplier.request(read->supplier.context, &request);
}

static bool has_goal(const TopicRead *read, const Offsets *goal)
{
    if (!goal || !read->has_goal)
        return !goal && !read->has_goal;
    return offsets_equal(&read->goal, goal);
}

void topic_read_start(TopicRead *read, const PartitionMap *partitions, const Offsets *from,
                      const Offsets *goal, const TopicFingerprint *fingerprint)
{
    if (read->is_running && has_goal(read, goal))
        return;
    read->has_goal = goal != NULL;
    if (goal)
        offsets_copy(&read->goal, goal);
    send_request(read, (ReadRequest){ .partitions = partitions,
                                      .from = from,
                                      .until = goal,
                                      .fingerprint = fingerprint });
}

void topic_read_stop(TopicRead *read)
{
    if (read->is_running)
        send_request(read, (ReadRequest){ 0 });
}
