/* Updates bags and counts that are stored as the values of a map. */
#include "freshet/ops/bag.h"

void bag_add(Bytes bag, BagItem item, Buf *out)
{
    out->len = 0;
    Bytes rest = bag;
    for (BagItem next; bag_take(&bag, &next); rest = bag) {
        int order = bytes_compare(next.bytes, item.bytes);
        if (order > 0)
            break;
        if (order == 0)
            item.weight += next.weight;
        else
            buf_put(out, rest.data, rest.len - bag.len);
    }
    if (item.weight) {
        buf_put_signed(out, item.weight);
        buf_put_sized(out, item.bytes);
    }
    buf_put_bytes(out, rest);
}

void bag_add_stored(Map *map, const MapKey *key, BagItem item, Buf *out)
{
    Bytes bag;
    bag_add(map_get(map, key, &bag) ? bag : (Bytes){ 0 }, item, out);
    if (out->len)
        map_put(map, key, buf_bytes(out));
    else
        map_delete(map, key);
}

int64_t count_add_stored(Map *map, const MapKey *key, int64_t weight, Buf *scratch)
{
    Bytes stored;
    int64_t count = map_get(map, key, &stored) ? take_signed(&stored) : 0;
    scratch->len = 0;
    buf_put_signed(scratch, count + weight);
    if (count + weight)
        map_put(map, key, buf_bytes(scratch));
    else
        map_delete(map, key);
    return count;
}
