/* Implements the operators, functions and casts of inet and cidr. */
#include "freshet/types/network.h"

#include "expr/functions/family.h"

typedef unsigned __int128 Address;

static Address address_of(Network network)
{
    Address address = 0;
    for (int i = 0; i < network.size; i++)
        address = address << 8 | network.address[i];
    return address;
}

static Network with_address(Network network, Address address)
{
    for (int i = network.size; i-- > 0; address >>= 8)
        network.address[i] = (uint8_t)address;
    return network;
}

static Address last_address(Network network)
{
    return address_of(network_fill(network, 0, true));
}

/* A cidr has zeros after its mask. */
static bool result_network(FunctionCall *call, Network network, Value *out)
{
    if (call->expr->type.id == TYPE_CIDR)
        network = network_fill(network, network.bits, false);
    *out = value_of_network(call->arena, network);
    return true;
}

static bool share_prefix(Network a, Network b, int bits)
{
    return a.size == b.size &&
           address_of(network_fill(a, bits, false)) == address_of(network_fill(b, bits, false));
}

enum { INNER_FIRST = 1, OR_EQUAL = 2 };

static bool contains(FunctionCall *call, const Value *args, Value *out)
{
    bool inner_first = call->variant & INNER_FIRST;
    Network outer = value_network(args[inner_first]), inner = value_network(args[!inner_first]);
    bool is_wider = call->variant & OR_EQUAL ? outer.bits <= inner.bits : outer.bits < inner.bits;
    return result_int(out, is_wider && share_prefix(outer, inner, outer.bits));
}

static bool overlaps(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    Network a = value_network(args[0]), b = value_network(args[1]);
    return result_int(out, share_prefix(a, b, MIN(a.bits, b.bits)));
}

static bool fail_sizes(FunctionCall *call, const char *verb)
{
    return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                     "cannot %s inet values of different sizes", verb);
}

static bool fail_range(FunctionCall *call)
{
    return error_set(call->err, SQLSTATE_NUMERIC_OUT_OF_RANGE, "result is out of range");
}

static bool invert(FunctionCall *call, const Value *args, Value *out)
{
    Network network = value_network(args[0]);
    return result_network(call, with_address(network, ~address_of(network)), out);
}

/* The variant is the operator's symbol. */
static bool combine(FunctionCall *call, const Value *args, Value *out)
{
    Network a = value_network(args[0]), b = value_network(args[1]);
    bool is_and = call->variant == '&';
    if (a.size != b.size)
        return fail_sizes(call, is_and ? "AND" : "OR");
    a.bits = MAX(a.bits, b.bits);
    Address address = is_and ? address_of(a) & address_of(b) : address_of(a) | address_of(b);
    return result_network(call, with_address(a, address), out);
}

/* The variant is the sign of the distance. */
static bool move(FunctionCall *call, const Value *args, Value *out)
{
    bool network_first = call_arg_type(call, 0) == TYPE_INET;
    Network network = value_network(args[!network_first]);
    uint64_t given = (uint64_t)args[network_first].i;
    int64_t distance = (int64_t)(call->variant < 0 ? 0 - given : given);
    Address address;
    if (__builtin_add_overflow(address_of(network), distance, &address) ||
        address > last_address(network))
        return fail_range(call);
    return result_network(call, with_address(network, address), out);
}

/* As in PostgreSQL, the difference of two IPv6 addresses wraps around at 128 bits. */
static bool subtract(FunctionCall *call, const Value *args, Value *out)
{
    Network a = value_network(args[0]), b = value_network(args[1]);
    if (a.size != b.size)
        return fail_sizes(call, "subtract");
    __int128 distance = (__int128)(address_of(a) - address_of(b));
    return distance == (int64_t)distance ? result_int(out, (int64_t)distance) : fail_range(call);
}

enum { NEVER_MASK, ALWAYS_MASK, MASK_UNLESS_FULL };

static bool print(FunctionCall *call, Value value, int mask, Value *out)
{
    Network network = value_network(value);
    call->scratch.len = 0;
    network_put_address(network, &call->scratch);
    if (mask == ALWAYS_MASK || (mask != NEVER_MASK && network.bits != network_max_bits(network)))
        buf_printf(&call->scratch, "/%d", network.bits);
    return result_bytes(out, arena_copy(call->arena, buf_bytes(&call->scratch)));
}

static bool to_text(FunctionCall *call, const Value *args, Value *out)
{
    return print(call, args[0], call->variant, out);
}

static bool family(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, value_network(args[0]).size == IPV4_BYTES ? 4 : 6);
}

static bool same_family(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, value_network(args[0]).size == value_network(args[1]).size);
}

static bool mask_length(FunctionCall *call, const Value *args, Value *out)
{
    (void)call;
    return result_int(out, value_network(args[0]).bits);
}

static bool broadcast(FunctionCall *call, const Value *args, Value *out)
{
    Network network = value_network(args[0]);
    return result_network(call, network_fill(network, network.bits, true), out);
}

/* The variant says whether the ones are in the host's part. */
static bool mask(FunctionCall *call, const Value *args, Value *out)
{
    Network network = value_network(args[0]);
    Address host = address_of(network_fill(with_address(network, 0), network.bits, true));
    network.bits = network_max_bits(network);
    return result_network(call, with_address(network, call->variant ? host : ~host), out);
}

static bool set_mask_length(FunctionCall *call, const Value *args, Value *out)
{
    Network network = value_network(args[0]);
    int64_t bits = args[1].i == -1 ? network_max_bits(network) : args[1].i;
    if (bits < 0 || bits > network_max_bits(network))
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER, "invalid mask length: %d",
                         (int)bits);
    network.bits = (uint8_t)bits;
    return result_network(call, network, out);
}

static bool merge(FunctionCall *call, const Value *args, Value *out)
{
    Network a = value_network(args[0]), b = value_network(args[1]);
    if (a.size != b.size)
        return error_set(call->err, SQLSTATE_INVALID_PARAMETER,
                         "cannot merge addresses from different families");
    a.bits = MIN(a.bits, b.bits);
    while (!share_prefix(a, b, a.bits))
        a.bits--;
    return result_network(call, a, out);
}

#define TEST(name, ...) BINARY(name, TYPE_INET, TYPE_INET, TYPE_BOOL, __VA_ARGS__)

static const Function rows[] = {
    TEST("<<", contains, .variant = INNER_FIRST),
    TEST("<<=", contains, .variant = INNER_FIRST | OR_EQUAL),
    TEST(">>", contains),
    TEST(">>=", contains, .variant = OR_EQUAL),
    TEST("&&", overlaps),
    TEST("inet_same_family", same_family),
    UNARY("~", TYPE_INET, TYPE_INET, invert),
    BINARY("&", TYPE_INET, TYPE_INET, TYPE_INET, combine, .variant = '&'),
    BINARY("|", TYPE_INET, TYPE_INET, TYPE_INET, combine, .variant = '|'),
    BINARY("+", TYPE_INET, TYPE_INT8, TYPE_INET, move, .variant = 1),
    BINARY("+", TYPE_INT8, TYPE_INET, TYPE_INET, move, .variant = 1),
    BINARY("-", TYPE_INET, TYPE_INT8, TYPE_INET, move, .variant = -1),
    BINARY("-", TYPE_INET, TYPE_INET, TYPE_INT8, subtract),
    UNARY("abbrev", TYPE_INET, TYPE_TEXT, to_text, .variant = MASK_UNLESS_FULL),
    UNARY("abbrev", TYPE_CIDR, TYPE_TEXT, NULL, .flags = FN_UNSUPPORTED),
    UNARY("host", TYPE_INET, TYPE_TEXT, to_text, .variant = NEVER_MASK),
    UNARY("family", TYPE_INET, TYPE_INT4, family),
    UNARY("masklen", TYPE_INET, TYPE_INT4, mask_length),
    UNARY("broadcast", TYPE_INET, TYPE_INET, broadcast),
    UNARY("netmask", TYPE_INET, TYPE_INET, mask, .variant = false),
    UNARY("hostmask", TYPE_INET, TYPE_INET, mask, .variant = true),
    UNARY("network", TYPE_INET, TYPE_CIDR, cast_to_cidr),
    BINARY("set_masklen", TYPE_INET, TYPE_INT4, TYPE_INET, set_mask_length),
    BINARY("set_masklen", TYPE_CIDR, TYPE_INT4, TYPE_CIDR, set_mask_length),
    BINARY("inet_merge", TYPE_INET, TYPE_INET, TYPE_CIDR, merge),
};

const FunctionFamily network_family = { rows, COUNT_OF(rows) };

bool cast_to_cidr(FunctionCall *call, const Value *args, Value *out)
{
    return result_network(call, value_network(args[0]), out);
}

bool cast_network_to_text(FunctionCall *call, const Value *args, Value *out)
{
    return print(call, args[0], ALWAYS_MASK, out);
}
