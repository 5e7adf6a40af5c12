/* The progress line. */
#pragma once

#include "dstream/engine.h"

typedef struct weir_progress_line weir_progress_line;

/* NULL unless standard error is a terminal that can redraw a line. */
weir_progress_line *weir_progress_line_start(const weir_plan *plan, weir_engine *engine,
                                             struct event_base *loop);
/* Removes the line. Takes NULL. */
void weir_progress_line_end(weir_progress_line *line);
