/* What a pipe has given, kept on disk until a checkpoint covers it.
 *
 * The spool is one sequence of bytes through all runs, in pieces that are named by their offset.
 * Each run's input is a stream of its own, whose first piece has ".first" after its name. */
#pragma once

#include "ingest/file/reader.h"

typedef struct {
    const weir_source_context *context;
    weir_buffer pieces; /* in order */
    int64_t end;
    bool in_stream; /* this run has appended */
    int write_fd;   /* of the last piece, or -1 */
} weir_spool;

/* Finds the pieces that earlier runs left. Close the spool even if this fails. */
weir_status weir_spool_open(weir_spool *spool, const weir_source_context *context, weir_error *err);
void weir_spool_close(weir_spool *spool);

/* The bytes are durable when it returns. */
weir_status weir_spool_append(weir_spool *spool, weir_bytes bytes, weir_error *err);
/* Deletes the pieces that lie before an offset. */
void weir_spool_trim(weir_spool *spool, int64_t offset);

weir_input weir_spool_input(weir_spool *spool);
/* Where the stream that has this offset ends, so far. */
int64_t weir_spool_stream_end(const weir_spool *spool, int64_t offset);
/* Whether a stream starts at this offset, or the next one will. */
bool weir_spool_is_boundary(const weir_spool *spool, int64_t offset);
