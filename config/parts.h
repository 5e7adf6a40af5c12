/* The `sources`, `steps` and `sinks` of a pipeline file, added to a plan. */
#pragma once

#include "dstream/plan.h"

/* These tables fill no struct; they serve for checking keys, and for help. */
extern const weir_option weir_section_options[]; /* indexed by weir_role */
extern const weir_option weir_type_options[];    /* `type` */
extern const weir_option weir_input_options[];   /* `from` */

/* Adds every part after the one that it reads from, whatever their order in the file. */
weir_status weir_parts_add(weir_plan *plan, const weir_node *root, weir_error *err);
/* Adds the sources alone, without their schemas. */
weir_status weir_parts_add_bare_sources(weir_plan *plan, const weir_node *root, weir_error *err);
