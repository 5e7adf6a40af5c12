#include "tests/unit/support/check.h"

#include "core/key_table.h"

enum {
    KEY_COUNT = 600
};

/* Of every length around the inline limit. */
static weir_bytes key_of(size_t number, weir_buffer *text)
{
    text->size = 0;
    if (number > 0)
        weir_buffer_printf(text, "%0*zu", (int)(number % 40), number);
    return weir_buffer_bytes(text);
}

static void churn(uint32_t hash_mask)
{
    uint64_t seed = hash_mask;
    uint64_t model[KEY_COUNT] = {0};
    weir_key_table table;
    weir_key_table_init(&table, sizeof(uint64_t), false);
    weir_buffer text = {0};
    uint32_t held = 0;
    for (int round = 1; round <= 30000; round++) {
        size_t number = random_below(&seed, round % 10000 < 5000 ? KEY_COUNT : 3);
        weir_bytes key = key_of(number, &text);
        uint32_t hash = (uint32_t)weir_hash(key, 1) | hash_mask;
        assert_true((weir_key_table_find(&table, key, hash) != NULL) == (model[number] != 0));
        uint32_t slot = weir_key_table_add(&table, key, hash);
        uint64_t *value = weir_key_table_value(&table, slot);
        assert_int_equal(*value, model[number]);
        assert_true(weir_bytes_equal(weir_key_table_key(&table, slot), key));
        held += model[number] == 0;
        model[number] = *value = random_below(&seed, 3);
        if (*value == 0) {
            weir_key_table_remove(&table, slot);
            assert_false(weir_key_table_holds(&table, slot));
            held--;
        }
        assert_int_equal(table.count, held);
        if (round % 1000 == 0) {
            weir_key_table_clear(&table);
            memset(model, 0, sizeof model);
            held = 0;
        }
    }
    weir_buffer_release(&text);
    weir_key_table_release(&table);
}

static void behaves_as_a_map(void **state)
{
    (void)state;
    churn(0);
}

/* Four hashes in all, at the end of the index, so that every run wraps around. */
static void behaves_as_a_map_when_hashes_collide(void **state)
{
    (void)state;
    churn(~UINT32_C(3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(behaves_as_a_map),
        cmocka_unit_test(behaves_as_a_map_when_hashes_collide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
