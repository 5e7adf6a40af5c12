/* Sends messages to one topic, idempotently, and for as long as an outage lasts. One thread uses it
 * at a time. After a failure it is only good for closing. */
#pragma once

#include "clients/kafka/client.h"

typedef struct weir_kafka_producer weir_kafka_producer;

/* No message's value is to be larger than `max_size`. Does not block. */
weir_status weir_kafka_producer_open(const weir_kafka_settings *settings, const char *topic,
                                     size_t max_size, weir_kafka_producer **producer,
                                     weir_error *err);
/* Queues a copy. The caller bounds the queue, by flushing. */
weir_status weir_kafka_producer_send(weir_kafka_producer *producer, weir_bytes key,
                                     weir_bytes value, weir_error *err);
/* Waits up to a tenth of a second, and says whether the brokers have all that was sent. */
weir_status weir_kafka_producer_flush(weir_kafka_producer *producer, bool *has_arrived,
                                      weir_error *err);
/* Drops what has not arrived. */
void weir_kafka_producer_close(weir_kafka_producer *producer);
