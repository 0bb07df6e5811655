/* Lists arguments for the json and jsonb functions, such as paths into the sample documents. */
#pragma once

#include "expr_samples.h"
#include "freshet/expr/function.h"

/* clang-format off */
static const char *const *const json_paths = SAMPLES(
    "{}", "{a}", "{z}", "{\"\"}", "{0}", "{-1}", "{6}", "{-7}", "{\" +1\"}", "{\"1 \"}", "{-0}",
    "{-2147483648}", "{2147483648}", "{NULL}", "{a,NULL}", "{z,NULL}", "{a,b}", "{a,z}", "{a,a,a}",
    "{a,b,0}", "{a,b,x}", "{a,b,-1,c}", "{3,-2}", "{a,-2}", "{4,a}",
    "{0,0}", "{é,12}", "{{a},{b}}",
    "{{a,1},{a,NULL}}", "{{{a,b}}}", "[0:1]={b,a}");
/* clang-format on */

static const char *const *const json_new_values = SAMPLES("null", "{\"new\":[1.50]}");

/* Returns the samples for an argument, or NULL if the general samples of its type will do. */
static inline const char *const *json_samples(const Function *function, size_t index)
{
    TypeId first = function->args[0];
    TypeId type = function->args[index];
    if (first != TYPE_JSON && first != TYPE_JSONB && strncmp(function->name, "json", 4) != 0)
        return NULL;
    if (type == ARRAY_OF(TYPE_TEXT))
        return json_paths;
    return type == TYPE_JSONB && index == 2 ? json_new_values : NULL;
}
