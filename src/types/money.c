/* Defines the type money, as it is where lc_monetary is C or en_US: a number of cents. */
#include "freshet/types/digits.h"
#include "freshet/types/numeric.h"
#include "scan.h"
#include "type_class.h"

static void skip_symbol(Bytes *in)
{
    scan_while(in, is_space);
    scan_char(in, '$');
    scan_while(in, is_space);
}

static bool is_in_whole_part(int c)
{
    return is_digit(c) || c == ',';
}

static bool push_digit(uint64_t *number, int c)
{
    return !__builtin_mul_overflow(*number, 10, number) &&
           !__builtin_add_overflow(*number, c - '0', number);
}

/* Takes an amount, and rounds it to cents. Returns false on overflow. */
static bool take_cents(Bytes *in, uint64_t *cents)
{
    bool fits = true;
    for (Bytes whole = scan_while(in, is_in_whole_part); whole.len;) {
        int c = take_byte(&whole);
        fits = fits && (c == ',' || push_digit(cents, c));
    }
    Bytes fraction = scan_char(in, '.') ? scan_while(in, is_digit) : (Bytes){ 0 };
    for (int place = 0; place < 2; place++)
        fits = fits && push_digit(cents, fraction.len ? take_byte(&fraction) : '0');
    return fits && !__builtin_add_overflow(*cents, scan_peek(fraction) >= '5', cents);
}

static bool money_parse(const TypeInput *in, Value *out, Error *err)
{
    Bytes rest = in->text;
    skip_symbol(&rest);
    bool negative = scan_char(&rest, '(') || scan_minus(&rest);
    skip_symbol(&rest);
    uint64_t cents = 0;
    bool fits = take_cents(&rest, &cents);
    while (fits && rest.len) {
        int c = take_byte(&rest);
        if (!is_space(c) && !strchr(")+-$", c))
            return class_bad_syntax(in, err);
        negative |= c == '-';
    }
    if (!fits || cents > (uint64_t)INT64_MAX + negative)
        return error_set(err, SQLSTATE_NUMERIC_OUT_OF_RANGE,
                         "value \"%.*s\" is out of range for type money", BYTES_ARGS(in->text));
    *out = value_int((int64_t)(negative ? 0 - cents : cents));
    return true;
}

static void put_thousands(Buf *out, uint64_t number)
{
    if (number >= 1000) {
        put_thousands(out, number / 1000);
        buf_put_byte(out, ',');
    }
    digits_put(out, number % 1000, number >= 1000 ? 3 : 1);
}

static void money_format(Type type, Value value, const Zone *zone, Buf *out)
{
    (void)type, (void)zone;
    uint64_t cents = magnitude_of(value.i);
    buf_put_str(out, value.i < 0 ? "-$" : "$");
    put_thousands(out, cents / 100);
    buf_put_byte(out, '.');
    digits_put(out, cents % 100, 2);
}

bool numeric_to_money(Value value, Arena *scratch, int64_t *cents, Error *err)
{
    return numeric_multiply(value, numeric_small(100, 0), scratch, &value, err) &&
           numeric_to_int(TYPE_INT8, value, cents, err);
}

const TypeClass money_class = {
    .name = "money",
    .sql_name = "money",
    .oid = 790,
    .storage = STORAGE_INT,
    .parse = money_parse,
    .format = money_format,
    .send = class_send_int64,
};
