/* What the stored state means: for each part that has some, the settings that it rests on. */
#pragma once

#include "dstream/plan.h"

/* Refuses a plan that would misread the state or leave some of it behind. */
weir_status weir_manifest_check(const weir_plan *plan, weir_store *store, weir_error *err);

/* Before a replay: refuses what may be a renamed sink, which would not find its own marker. */
weir_status weir_manifest_check_replay(const weir_plan *plan, weir_store *store, weir_error *err);

/* Records the parts of one role. */
void weir_manifest_put(const weir_plan *plan, weir_role role, weir_changes *changes);
