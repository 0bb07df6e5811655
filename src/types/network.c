/* Defines the types inet and cidr. */
#include "freshet/types/network.h"

#include <arpa/inet.h>

#include "scan.h"
#include "type_class.h"

enum { HEADER_BYTES = offsetof(Network, address), NO_MASK = -1 };

Network value_network(Value value)
{
    Network network = { 0 };
    memcpy(&network, value.data, value.len);
    return network;
}

Value value_of_network(Arena *arena, Network network)
{
    return value_of_bytes(arena_copy(arena, bytes_of(&network, HEADER_BYTES + network.size)));
}

Network network_fill(Network network, int bits, bool ones)
{
    for (int i = bits / 8; i < network.size; i++) {
        uint8_t filled = i == bits / 8 ? 0xff >> bits % 8 : 0xff;
        network.address[i] = ones ? network.address[i] | filled : network.address[i] & ~filled;
    }
    return network;
}

void network_put_address(Network network, Buf *out)
{
    char text[INET6_ADDRSTRLEN];
    inet_ntop(network.size == IPV4_BYTES ? AF_INET : AF_INET6, network.address, text, sizeof text);
    buf_put_str(out, text);
}

/* Reads one to four octets. Returns how many, or 0 if the text is anything else. */
static int read_octets(Bytes text, uint8_t *address)
{
    for (int count = 0; count < IPV4_BYTES;) {
        Bytes digits = scan_while(&text, is_digit);
        if (!digits.len || digits_value(digits) > UINT8_MAX)
            return 0;
        address[count++] = (uint8_t)digits_value(digits);
        if (!text.len)
            return count;
        if (!scan_char(&text, '.'))
            return 0;
    }
    return 0;
}

/* A cidr without a mask gets that of its class, widened to the octets that are written. */
static int classful_bits(uint8_t first, int octets)
{
    int bits = first >= 240 ? 32 : first >= 224 ? 8 : first >= 192 ? 24 : first >= 128 ? 16 : 8;
    bits = MAX(bits, 8 * octets);
    return bits == 8 && first == 224 ? 4 : bits;
}

static bool read_ipv4(Bytes text, bool is_cidr, int *bits, uint8_t *address)
{
    int octets = read_octets(text, address);
    if (*bits == NO_MASK)
        *bits = is_cidr ? classful_bits(address[0], octets) : 8 * IPV4_BYTES;
    return octets > 0 && (is_cidr || *bits / 8 <= octets);
}

static bool read_ipv6(Bytes text, int *bits, uint8_t *address)
{
    char copy[INET6_ADDRSTRLEN] = "";
    if (text.len >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.len);
    if (*bits == NO_MASK)
        *bits = 8 * IPV6_BYTES;
    return inet_pton(AF_INET6, copy, address) == 1;
}

static bool is_not_slash(int c)
{
    return c != '/';
}

static bool network_parse(const TypeInput *in, Value *out, Error *err)
{
    bool is_cidr = in->type.id == TYPE_CIDR;
    Bytes rest = in->text;
    Bytes address = scan_while(&rest, is_not_slash);
    Network network = { .size = text_has(address, ':') ? IPV6_BYTES : IPV4_BYTES };
    int bits = NO_MASK;
    if (scan_char(&rest, '/')) {
        Bytes digits = scan_while(&rest, is_digit);
        if (!digits.len || rest.len || digits_value(digits) > network_max_bits(network))
            return class_bad_syntax(in, err);
        bits = (int)digits_value(digits);
    }
    if (!(network.size == IPV4_BYTES ? read_ipv4(address, is_cidr, &bits, network.address)
                                     : read_ipv6(address, &bits, network.address)))
        return class_bad_syntax(in, err);
    network.bits = (uint8_t)bits;
    Network masked = network_fill(network, bits, false);
    if (is_cidr && memcmp(masked.address, network.address, network.size) != 0) {
        error_fill(err, SQLSTATE_INVALID_TEXT, "invalid cidr value: \"%.*s\"",
                   BYTES_ARGS(in->text));
        error_detail(err, "Value has bits set to right of mask.");
        return false;
    }
    *out = value_of_network(in->arena, network);
    return true;
}

static void network_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)zone;
    Network network = value_network(value);
    network_put_address(network, out);
    if (type.id == TYPE_CIDR || network.bits != network_max_bits(network))
        buf_printf(out, "/%d", network.bits);
}

static void network_send(Type type, Value value, Buf *out)
{
    enum { SENT_IPV4 = 2, SENT_IPV6 = 3 };
    Network network = value_network(value);
    buf_put_byte(out, network.size == IPV4_BYTES ? SENT_IPV4 : SENT_IPV6);
    buf_put_byte(out, network.bits);
    buf_put_byte(out, type.id == TYPE_CIDR);
    buf_put_byte(out, network.size);
    buf_put(out, network.address, network.size);
}

/* Values sort by family, network, length of the mask, and then the whole address. */
typedef struct NetworkKey {
    uint8_t size, network[IPV6_BYTES], bits, address[IPV6_BYTES];
} NetworkKey;

static NetworkKey key_of(Value value)
{
    Network network = value_network(value);
    Network masked = network_fill(network, network.bits, false);
    NetworkKey key = { .size = network.size, .bits = network.bits };
    memcpy(key.network, masked.address, IPV6_BYTES);
    memcpy(key.address, network.address, IPV6_BYTES);
    return key;
}

static int network_compare(Value a, Value b)
{
    NetworkKey left = key_of(a), right = key_of(b);
    return bytes_compare(bytes_of(&left, sizeof left), bytes_of(&right, sizeof right));
}

static void network_key(Value value, Buf *out)
{
    NetworkKey key = key_of(value);
    buf_put_byte(out, key.size);
    buf_put(out, key.network, key.size);
    buf_put_byte(out, key.bits);
    buf_put(out, key.address, key.size);
}

#define NETWORK_CLASS(type_name, type_oid)                                                         \
    {                                                                                              \
        .name = (type_name), .sql_name = (type_name), .oid = (type_oid), .storage = STORAGE_BYTES, \
        .parse = network_parse, .format = network_format, .send = network_send,                    \
        .compare = network_compare, .key = network_key                                             \
    }

const TypeClass inet_class = NETWORK_CLASS("inet", 869);
const TypeClass cidr_class = NETWORK_CLASS("cidr", 650);
