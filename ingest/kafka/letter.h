/* A message's place, timestamp, key and headers in a dead letter, and back. */
#pragma once

#include "ingest/kafka/columns.h"

#include <jansson.h>

/* As `locate` and `recall` of weir_source_type. */
void weir_kafka_locate(const weir_kafka_columns *columns, const weir_block *block,
                       const weir_record *record, json_t *letter);
const char *weir_kafka_recall(const weir_kafka_columns *columns, const json_t *letter,
                              weir_record *record, weir_buffer *bytes, weir_buffer *partition);
