/* A Kafka topic for the dead letters. */
#include "clients/kafka/producer.h"
#include "core/json.h"
#include "sinks/sinks.h"

typedef struct {
    weir_texts brokers;
    const char *topic;
    int64_t max_size;
    weir_kafka_settings client;
} topic_plan;

typedef struct {
    const topic_plan *plan;
    weir_kafka_producer *producer;
} topic_run;

static const weir_option options[] = {
    {.name = "brokers",
     .type = WEIR_OPT_TEXT_LIST,
     .offset = offsetof(topic_plan, brokers),
     .required = true,
     .help = "HOST:PORT of one or more brokers, as a list or with commas."},
    {.name = "topic",
     .type = WEIR_OPT_TEXT,
     .offset = offsetof(topic_plan, topic),
     .required = true,
     .help = "The topic, which must exist."},
    {.name = "max_size",
     .type = WEIR_OPT_SIZE,
     .offset = offsetof(topic_plan, max_size),
     .preset = "1000KiB",
     .min = 64 << 10,
     .max = 512 << 20,
     .help = "A larger letter is sent without its bytes. Keep it 1KiB under the topic's "
             "`max.message.bytes`."},
    {.name = "kafka_options",
     .type = WEIR_OPT_TEXT_MAP,
     .offset = offsetof(topic_plan, client.options),
     .secret = true,
     .help = "librdkafka properties, such as `security.protocol` and `sasl.password`."},
    {0},
};

static weir_status topic_bind(void *untyped, weir_binding *binding, weir_error *err)
{
    topic_plan *plan = untyped;
    if (weir_kafka_check_topic(plan->topic, err) != WEIR_OK)
        return weir_binding_blame(binding, "topic", err);
    return weir_kafka_settings_bind(&plan->client, binding->name, plan->brokers, binding->settings,
                                    binding->arena, err);
}

static weir_status topic_open(const void *untyped, void **opened, weir_error *err)
{
    const topic_plan *plan = untyped;
    weir_kafka_producer *producer;
    WEIR_TRY(weir_kafka_producer_open(&plan->client, plan->topic, (size_t)plan->max_size, &producer,
                                      err));
    topic_run *run = *opened = weir_alloc(1, sizeof *run);
    *run = (topic_run){plan, producer};
    return WEIR_OK;
}

/* What is left, its position and its cause, is short. */
static void leave_out_bytes(json_t *letter)
{
    static const char *const keys[] = {"record", "record_base64", "row",    "row_base64",
                                       "key",    "key_base64",    "headers"};
    for (size_t i = 0; i < WEIR_LENGTH(keys); i++)
        json_object_del(letter, keys[i]);
    json_object_set_new(letter, "omitted", json_true());
}

static weir_status topic_send(void *untyped, const char *id, json_t *letter, weir_error *err)
{
    const topic_run *run = untyped;
    weir_buffer value = {0};
    weir_json_dump(letter, &value);
    if (value.size > (size_t)run->plan->max_size) {
        leave_out_bytes(letter);
        value.size = 0;
        weir_json_dump(letter, &value);
    }
    weir_status status = weir_kafka_producer_send(run->producer, weir_text_bytes(id),
                                                  weir_buffer_bytes(&value), err);
    weir_buffer_release(&value);
    return status;
}

static weir_status topic_flush(void *run, bool *has_arrived, weir_error *err)
{
    return weir_kafka_producer_flush(((topic_run *)run)->producer, has_arrived, err);
}

static void topic_close(void *run)
{
    weir_kafka_producer_close(((topic_run *)run)->producer);
    free(run);
}

const weir_outlet_type weir_outlet_topic = {
    .part = {.name = "dead_letters",
             .help =
                 "Sends each dead letter to a Kafka topic too, with an id as its key. The files "
                 "in the state folder remain, and are what a replay reads.",
             .options = options,
             .plan_size = sizeof(topic_plan),
             .bind = topic_bind},
    .open = topic_open,
    .send = topic_send,
    .flush = topic_flush,
    .close = topic_close,
};
