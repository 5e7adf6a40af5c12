#include "clients/duckdb/api.h"

#include <dlfcn.h>

#define CALL(member) {"duckdb_" #member, offsetof(weir_duckdb_api, member)}

static const struct {
    const char *symbol;
    size_t offset;
} calls[] = {
    CALL(free),
    CALL(create_config),
    CALL(set_config),
    CALL(destroy_config),
    CALL(open_ext),
    CALL(close),
    CALL(connect),
    CALL(disconnect),
    CALL(prepare),
    CALL(prepare_error),
    CALL(bind_varchar),
    CALL(execute_prepared),
    CALL(destroy_prepare),
    CALL(result_error),
    CALL(destroy_result),
    CALL(create_scalar_function),
    CALL(scalar_function_set_name),
    CALL(scalar_function_add_parameter),
    CALL(scalar_function_set_return_type),
    CALL(scalar_function_set_volatile),
    CALL(scalar_function_set_function),
    CALL(register_scalar_function),
    CALL(destroy_scalar_function),
    CALL(scalar_function_set_error),
    CALL(create_logical_type),
    CALL(destroy_logical_type),
    CALL(get_type_id),
    CALL(decimal_internal_type),
    CALL(decimal_scale),
    CALL(struct_type_child_count),
    CALL(struct_type_child_name),
    CALL(data_chunk_get_size),
    CALL(data_chunk_get_vector),
    CALL(vector_get_column_type),
    CALL(vector_get_data),
    CALL(vector_get_validity),
    CALL(list_vector_get_child),
    CALL(struct_vector_get_child),
};

_Static_assert(WEIR_LENGTH(calls) == sizeof(weir_duckdb_api) / sizeof(void *), "a call is missing");

weir_status weir_duckdb_load(weir_duckdb_api *api, weir_error *err)
{
    void *library = dlopen(WEIR_DUCKDB_LIBRARY, RTLD_NOW);
    if (!library) {
        weir_fail(err, WEIR_ERR_IO,
                  "this needs DuckDB 1.5, which could not be loaded (%s); run `./dev build`, or "
                  "install libduckdb.so where the loader finds it",
                  dlerror());
        library = dlopen("libduckdb.so", RTLD_NOW);
    }
    if (!library)
        return WEIR_ERR_IO;
    for (size_t i = 0; i < WEIR_LENGTH(calls); i++) {
        void *address = dlsym(library, calls[i].symbol);
        if (!address)
            return weir_fail(err, WEIR_ERR_IO, "this needs DuckDB 1.5 or later: %s", dlerror());
        memcpy((char *)api + calls[i].offset, (const void *)&address, sizeof address);
    }
    return WEIR_OK;
}
