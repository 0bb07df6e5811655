/* Joins a source's mirror to the edges that carry its changes on. */
#include "freshet/dataflow/source_node.h"

static void open_mirror(SourceNode *node)
{
    node->mirror = mirror_new(&(MirrorOptions){ .source = node->def,
                                                .store = node->store,
                                                .prefix = node->prefix,
                                                .pool = node->edges.runtime->pool,
                                                .emit = edge_list_push,
                                                .context = &node->edges });
}

void source_node_open(SourceNode *node, const SourceDef *def, Runtime *runtime, const char *prefix)
{
    *node = (SourceNode){ .def = def, .store = runtime->store, .prefix = prefix };
    edge_list_init(&node->edges, runtime);
    open_mirror(node);
}

void source_node_close(SourceNode *node)
{
    mirror_free(node->mirror);
    edge_list_free(&node->edges);
}

MirrorOutcome source_node_apply(SourceNode *node, const Event *events, size_t count,
                                size_t *applied, Error *err)
{
    return mirror_apply(node->mirror, events, count, applied, err);
}

void source_node_clear(SourceNode *node)
{
    mirror_free(node->mirror);
    store_drop(node->store, node->prefix);
    open_mirror(node);
}
