/* Where a source's partitions stand, and the watermark that follows from that. */
#pragma once

#include "core/key_table.h"
#include "dstream/plan.h"

typedef struct {
    const weir_part *source;
    weir_source_times times;
    weir_buffer partitions;  /* weir_partition *, gone ones too until they are swept */
    weir_buffer moved;       /* weir_partition *, by the batch being sealed */
    weir_buffer ranges;      /* weir_logged_range, of that batch, with borrowed names */
    weir_key_table restored; /* weir_partition *, by name */
} weir_tracker;

/* When a batch ended, for its watermarks. */
typedef struct {
    int64_t closed_at;
    /* Whatever a partition had by this time, its receiver has since had a whole batch in which to
     * deliver it. Only silence up to here counts towards idleness, so a stall is not silence. */
    int64_t heard_until;
    bool drains;
} weir_batch_end;

void weir_tracker_init(weir_tracker *tracker, const weir_part *source);
void weir_tracker_release(weir_tracker *tracker);

/* Applies the checkpoint, and then each logged batch. */
void weir_tracker_restore(weir_tracker *tracker, const weir_batch_entry *entry);
/* These two are for after restoring, until the source has started. */
weir_partition *weir_tracker_restored(weir_tracker *tracker, const char *name);
/* Appends a weir_position for each partition. */
void weir_tracker_positions(const weir_tracker *tracker, weir_buffer *positions);

weir_partition *weir_tracker_add(weir_tracker *tracker, const char *name);

/* Takes a batch's blocks in order. `newest` has each segment's newest event time, or is NULL. */
void weir_tracker_take(weir_tracker *tracker, const weir_block *block, const int64_t *newest,
                       int64_t now);
/* Moves the watermark, and adds to `entry` what the batch did. False if it did nothing. */
bool weir_tracker_end_batch(weir_tracker *tracker, weir_batch_end end, weir_batch_entry *entry);

/* In place of those two, for dead letters, which move neither a partition nor the watermark. Their
 * times count as seen, so that a drain closes their windows. `newest` is a buffer of int64. */
void weir_tracker_take_letters(weir_tracker *tracker, const weir_buffer *newest, int64_t now);
void weir_tracker_end_letters(const weir_tracker *tracker, weir_batch_entry *entry);
