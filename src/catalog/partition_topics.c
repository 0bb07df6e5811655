/* Makes a pattern for a partitioned table's topics from the names of its present partitions. */
#include "freshet/catalog/partition_topics.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "freshet/catalog/name.h"

bool topic_names_have(const TopicNames *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0)
            return true;
    }
    return false;
}

void topic_names_add(Arena *arena, TopicNames *names, const char *name)
{
    if (!topic_names_have(names, name))
        *ARENA_PUSH(arena, names->items, names->count) = name;
}

void partition_topics_add(Arena *arena, PartitionTopics *topics, const char *topic, bool is_listed)
{
    topic_names_add(arena, &topics->own, topic);
    if (is_listed)
        topic_names_add(arena, &topics->listed, topic);
}

static bool starts_with(const char *text, const char *start)
{
    return bytes_starts_with(bytes_str(text), bytes_str(start));
}

typedef struct PatternBuilder {
    Arena *arena;
    const PartitionTopics *topics;
    size_t head_len;             /* of the start that all the topics share, up to a dot */
    TopicNames shapes, excluded; /* expressions for what follows the head */
} PatternBuilder;

/* From `fixed_len` on, any number stands for a number, and with `words` any word for a word. */
static const char *shape_of(const PatternBuilder *builder, const char *topic, size_t fixed_len,
                            bool words)
{
    Buf shape = { 0 };
    for (size_t at = builder->head_len, run; topic[at]; at += run) {
        const char *class = NULL;
        run = 1;
        if (at >= fixed_len && isdigit((unsigned char)topic[at])) {
            class = "[0-9]+";
            run = strspn(topic + at, "0123456789");
        } else if (at > fixed_len && words && islower((unsigned char)topic[at])) {
            class = "[a-z]+";
            run = strspn(topic + at, "abcdefghijklmnopqrstuvwxyz");
        }
        if (class)
            buf_put_str(&shape, class);
        else
            buf_printf(&shape, topic[at] == '.' ? "\\%c" : "%c", topic[at]);
    }
    const char *text = arena_string(builder->arena, buf_bytes(&shape));
    buf_free(&shape);
    return text;
}

static const char *literal_of(const PatternBuilder *builder, const char *topic)
{
    return shape_of(builder, topic, SIZE_MAX, false);
}

/* Returns the topics of other tables that the shape matches. */
static TopicNames find_others(const PatternBuilder *builder, const char *shape)
{
    const PartitionTopics *topics = builder->topics;
    int code;
    PCRE2_SIZE offset;
    pcre2_code *regex = pcre2_compile((PCRE2_SPTR)shape, PCRE2_ZERO_TERMINATED,
                                      PCRE2_ANCHORED | PCRE2_ENDANCHORED, &code, &offset, NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    TopicNames found = { 0 };
    for (size_t i = 0; regex && i < topics->others.count; i++) {
        const char *other = topics->others.items[i];
        if (strncmp(other, topics->root, builder->head_len) == 0 &&
            pcre2_match(regex, (PCRE2_SPTR)other + builder->head_len, PCRE2_ZERO_TERMINATED, 0, 0,
                        match, NULL) >= 0 &&
            !topic_names_have(&topics->own, other) &&
            !(topics->reads_root && strcmp(other, topics->root) == 0))
            *ARENA_PUSH(builder->arena, found.items, found.count) = other;
    }
    pcre2_match_data_free(match);
    pcre2_code_free(regex);
    return found;
}

static void add_shape(PatternBuilder *builder, const char *shape)
{
    if (topic_names_have(&builder->shapes, shape))
        return;
    topic_names_add(builder->arena, &builder->shapes, shape);
    TopicNames others = find_others(builder, shape);
    for (size_t i = 0; i < others.count; i++)
        topic_names_add(builder->arena, &builder->excluded, literal_of(builder, others.items[i]));
}

static void add_partition(PatternBuilder *builder, const char *topic)
{
    if (starts_with(topic, builder->topics->root)) {
        bool is_listed = topic_names_have(&builder->topics->listed, topic);
        size_t len = strlen(builder->topics->root);
        add_shape(builder, shape_of(builder, topic, len, is_listed && topic[len] == '_'));
        return;
    }
    /* A name such as p1 does not say whose the next one is, if another table's names are alike. */
    const char *shape =
        shape_of(builder, topic, strlen(topic) - strlen(name_last_part(topic)), false);
    bool is_shared =
        !topic_names_have(&builder->shapes, shape) && find_others(builder, shape).count;
    add_shape(builder, is_shared ? literal_of(builder, topic) : shape);
}

/* The later partitions of sales_eu would fit a pattern for sales that allows any word. */
static void exclude_other_roots(PatternBuilder *builder)
{
    const PartitionTopics *topics = builder->topics;
    for (size_t i = 0; i < topics->other_roots.count; i++) {
        const char *start = arena_printf(builder->arena, "%s_", topics->other_roots.items[i]);
        bool is_apart = starts_with(topics->other_roots.items[i],
                                    arena_printf(builder->arena, "%s_", topics->root));
        for (size_t k = 0; is_apart && k < topics->own.count; k++)
            is_apart = !starts_with(topics->own.items[k], start);
        if (is_apart)
            topic_names_add(builder->arena, &builder->excluded,
                            arena_printf(builder->arena, "%s.*", literal_of(builder, start)));
    }
}

static void put_alternatives(Buf *out, const TopicNames *names)
{
    for (size_t i = 0; i < names->count; i++)
        buf_printf(out, "%s%s", i ? "|" : "(?:", names->items[i]);
    buf_put_str(out, ")$");
}

static size_t shared_head_len(const char *root, const TopicNames *topics)
{
    size_t len = strlen(root);
    for (size_t i = 0; i < topics->count; i++) {
        while (strncmp(root, topics->items[i], len) != 0)
            len--;
    }
    while (len && root[len - 1] != '.')
        len--;
    return len;
}

const char *partition_topics_pattern(Arena *arena, const PartitionTopics *topics)
{
    PatternBuilder builder = { .arena = arena, .topics = topics };
    const char *head =
        arena_string(arena, bytes_of(topics->root, shared_head_len(topics->root, &topics->own)));
    Buf out = { 0 };
    buf_printf(&out, "^%s", literal_of(&builder, head));
    builder.head_len = strlen(head);
    for (size_t i = 0; i < topics->own.count; i++)
        add_partition(&builder, topics->own.items[i]);
    bool is_open = false;
    for (size_t i = 0; i < builder.shapes.count; i++)
        is_open |= strchr(builder.shapes.items[i], '+') != NULL;
    const char *root = literal_of(&builder, topics->root);
    if (!is_open)
        add_shape(&builder, arena_printf(arena, "%s_[a-z]?[0-9][0-9_]*", root));
    add_shape(&builder, arena_printf(arena, "%s_default", root));
    if (topics->reads_root)
        add_shape(&builder, root);
    exclude_other_roots(&builder);
    if (builder.excluded.count) {
        buf_put_str(&out, "(?!");
        put_alternatives(&out, &builder.excluded);
        buf_put_byte(&out, ')');
    }
    put_alternatives(&out, &builder.shapes);
    const char *pattern = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    return pattern;
}
