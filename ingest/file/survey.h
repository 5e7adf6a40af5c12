/* Brings a set up to date with the disk, and tells the engine. */
#pragma once

#include "ingest/file/file_set.h"

typedef struct {
    weir_watch *watch; /* or NULL */
    bool takes_new;    /* files that are no partition yet become one */
    int64_t cost; /* set to the CPU microseconds that a survey with no news is likely to take */
} weir_survey;

/* Fails if a file is gone with bytes that were not read, unless the run accepts loss. */
weir_status weir_survey_files(weir_file_set *set, weir_survey *survey, weir_error *err);
