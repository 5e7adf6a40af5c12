/* The part of DuckDB's C API that weir calls. Neither build of the library comes with its header.
 */
#pragma once

#include "core/buffer.h"

typedef struct duckdb_database duckdb_database;
typedef struct duckdb_connection duckdb_connection;
typedef struct duckdb_config duckdb_config;
typedef struct duckdb_statement duckdb_statement;
typedef struct duckdb_type duckdb_type;
typedef struct duckdb_chunk duckdb_chunk;
typedef struct duckdb_vector duckdb_vector;
typedef struct duckdb_function duckdb_function;
typedef struct duckdb_call duckdb_call;

typedef enum {
    DUCKDB_SUCCESS,
    DUCKDB_ERROR,
} duckdb_state;

typedef enum {
    DUCKDB_BOOLEAN = 1,
    DUCKDB_TINYINT = 2,
    DUCKDB_SMALLINT = 3,
    DUCKDB_INTEGER = 4,
    DUCKDB_BIGINT = 5,
    DUCKDB_FLOAT = 10,
    DUCKDB_DOUBLE = 11,
    DUCKDB_TIMESTAMP = 12,
    DUCKDB_DATE = 13,
    DUCKDB_HUGEINT = 16,
    DUCKDB_VARCHAR = 17,
    DUCKDB_BLOB = 18,
    DUCKDB_DECIMAL = 19,
    DUCKDB_TIMESTAMP_NS = 22,
    DUCKDB_LIST = 24,
    DUCKDB_STRUCT = 25,
    DUCKDB_MAP = 26,
    DUCKDB_TIMESTAMP_TZ = 31,
    DUCKDB_ANY = 34,
} duckdb_type_id;

typedef struct {
    uint64_t opaque[6];
} duckdb_result;

typedef union {
    struct {
        uint32_t size;
        uint8_t data[12];
    } inlined;
    struct {
        uint32_t size;
        uint8_t prefix[4];
        const uint8_t *data;
    } distant;
} duckdb_string;

typedef struct {
    uint64_t start, count;
} duckdb_list_entry;

/* Each member is the function `duckdb_MEMBER`. */
typedef struct {
    void (*free)(void *memory);

    duckdb_state (*create_config)(duckdb_config **config);
    duckdb_state (*set_config)(duckdb_config *config, const char *name, const char *value);
    void (*destroy_config)(duckdb_config **config);
    duckdb_state (*open_ext)(const char *path, duckdb_database **database, duckdb_config *config,
                             char **message);
    void (*close)(duckdb_database **database);
    duckdb_state (*connect)(duckdb_database *database, duckdb_connection **connection);
    void (*disconnect)(duckdb_connection **connection);

    duckdb_state (*prepare)(duckdb_connection *connection, const char *sql,
                            duckdb_statement **statement);
    const char *(*prepare_error)(duckdb_statement *statement);
    duckdb_state (*bind_varchar)(duckdb_statement *statement, uint64_t number, const char *text);
    duckdb_state (*execute_prepared)(duckdb_statement *statement, duckdb_result *result);
    void (*destroy_prepare)(duckdb_statement **statement);
    const char *(*result_error)(duckdb_result *result);
    void (*destroy_result)(duckdb_result *result);

    duckdb_function *(*create_scalar_function)(void);
    void (*scalar_function_set_name)(duckdb_function *function, const char *name);
    void (*scalar_function_add_parameter)(duckdb_function *function, duckdb_type *type);
    void (*scalar_function_set_return_type)(duckdb_function *function, duckdb_type *type);
    void (*scalar_function_set_volatile)(duckdb_function *function);
    void (*scalar_function_set_function)(duckdb_function *function,
                                         void (*body)(duckdb_call *call, duckdb_chunk *input,
                                                      duckdb_vector *output));
    duckdb_state (*register_scalar_function)(duckdb_connection *connection,
                                             duckdb_function *function);
    void (*destroy_scalar_function)(duckdb_function **function);
    void (*scalar_function_set_error)(duckdb_call *call, const char *message);

    duckdb_type *(*create_logical_type)(duckdb_type_id id);
    void (*destroy_logical_type)(duckdb_type **type);
    duckdb_type_id (*get_type_id)(duckdb_type *type);
    duckdb_type_id (*decimal_internal_type)(duckdb_type *type);
    uint8_t (*decimal_scale)(duckdb_type *type);
    uint64_t (*struct_type_child_count)(duckdb_type *type);
    char *(*struct_type_child_name)(duckdb_type *type, uint64_t index);

    uint64_t (*data_chunk_get_size)(duckdb_chunk *chunk);
    duckdb_vector *(*data_chunk_get_vector)(duckdb_chunk *chunk, uint64_t index);
    duckdb_type *(*vector_get_column_type)(duckdb_vector *vector);
    void *(*vector_get_data)(duckdb_vector *vector);
    uint64_t *(*vector_get_validity)(duckdb_vector *vector); /* NULL if there is no null */
    duckdb_vector *(*list_vector_get_child)(duckdb_vector *vector);
    duckdb_vector *(*struct_vector_get_child)(duckdb_vector *vector, uint64_t index);
} weir_duckdb_api;

/* The library stays loaded until the process ends. */
weir_status weir_duckdb_load(weir_duckdb_api *api, weir_error *err);

static inline weir_bytes weir_duckdb_bytes(const duckdb_string *string)
{
    bool is_inlined = string->inlined.size <= sizeof string->inlined.data;
    return (weir_bytes){is_inlined ? string->inlined.data : string->distant.data,
                        string->inlined.size};
}
