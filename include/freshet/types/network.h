/* The values of inet and cidr: an address, and how many of its first bits name the network. */
#pragma once

#include "freshet/types/value.h"

enum { IPV4_BYTES = 4, IPV6_BYTES = 16 };

/* A Value points to the members up to the last byte of `address` that is used. */
typedef struct Network {
    uint8_t size; /* of the address: IPV4_BYTES or IPV6_BYTES */
    uint8_t bits;
    uint8_t address[IPV6_BYTES];
} Network;

Network value_network(Value value);
Value value_of_network(Arena *arena, Network network);

static inline uint8_t network_max_bits(Network network)
{
    return (uint8_t)(8 * network.size);
}

/* Sets all bits of the address after the first `bits` to 0, or to 1 if `ones`. */
Network network_fill(Network network, int bits, bool ones);

/* Appends the address, without the length of the mask. */
void network_put_address(Network network, Buf *out);
