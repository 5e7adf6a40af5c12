/* What every decoder does with a record before it looks at the bytes. */
#pragma once

#include "core/record.h"

/* Counts a tombstone, or rejects a record over the size limit. True for any other. */
static inline bool weir_record_screen(const weir_record *records, size_t index, weir_decoded *out)
{
    _Static_assert(WEIR_MAX_RECORD_SIZE == 64 << 20, "the message states the limit");
    const weir_record *record = &records[index];
    if (record->kind == WEIR_RECORD_VALUE && record->size <= WEIR_MAX_RECORD_SIZE)
        return true;
    if (record->kind == WEIR_RECORD_TOMBSTONE)
        out->tombstones++;
    else
        out->reject(out->context, index, "the record is larger than the limit of 64 MiB");
    return false;
}

/* Ends the row that a record gave. */
static inline void weir_record_accept(size_t index, weir_decoded *out)
{
    *WEIR_PUSH(&out->origins, uint32_t) = (uint32_t)index;
    out->rows->length++;
}
