/* The built-in aggregate functions. */
#pragma once

#include "window/aggregate.h"

/* Sets the kind and the type of the output for `aggregate->function` of `aggregate->input`. */
weir_status weir_function_resolve(weir_aggregate *aggregate, weir_error *err);
