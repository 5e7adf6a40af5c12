#include "clients/s3/xml.h"

#include "core/timestamp.h"

#include <aws/common/date_time.h>
#include <aws/common/xml_parser.h>
#include <stdio.h>

typedef struct {
    const char *root; /* or NULL for any */
    aws_xml_parser_on_node_encountered_fn *visit_child;
    void *context;
} reading;

static bool is_named(const struct aws_xml_node *node, const char *name)
{
    struct aws_byte_cursor found = aws_xml_node_get_name(node);
    return aws_byte_cursor_eq_c_str(&found, name);
}

static int visit_root(struct aws_xml_node *node, void *untyped)
{
    const reading *self = untyped;
    if (self->root && !is_named(node, self->root))
        return aws_raise_error(AWS_ERROR_INVALID_XML);
    return aws_xml_node_traverse(node, self->visit_child, self->context);
}

static bool read_document(weir_bytes document, reading self)
{
    struct aws_xml_parser_options options = {
        .doc = aws_byte_cursor_from_array(document.data, document.size),
        .on_root_encountered = visit_root,
        .user_data = &self};
    return document.size && aws_xml_parse(aws_default_allocator(), &options) == AWS_OP_SUCCESS;
}

static int read_text(struct aws_xml_node *node, weir_arena *arena, const char **text)
{
    struct aws_byte_buf body;
    aws_byte_buf_init(&body, aws_default_allocator(), 0);
    int result = aws_xml_node_as_body_unescaped(aws_default_allocator(), node, &body);
    if (result == AWS_OP_SUCCESS)
        *text = body.len ? weir_arena_text(arena, (const char *)body.buffer, body.len) : "";
    aws_byte_buf_clean_up(&body);
    return result;
}

typedef struct {
    const char *name, *text;
    weir_arena arena;
} field_search;

static int visit_field(struct aws_xml_node *node, void *untyped)
{
    field_search *search = untyped;
    return is_named(node, search->name) ? read_text(node, &search->arena, &search->text)
                                        : AWS_OP_SUCCESS;
}

void weir_s3_xml_field(weir_bytes document, const char *name, char *text, size_t capacity)
{
    field_search search = {.name = name, .text = ""};
    read_document(document, (reading){NULL, visit_field, &search});
    snprintf(text, capacity, "%s", search.text);
    weir_arena_release(&search.arena);
}

typedef struct {
    weir_s3_page *page;
    const char *is_truncated;
    const char *key, *size, *modified; /* of the object at hand */
} page_reading;

static int visit_object_field(struct aws_xml_node *node, void *untyped)
{
    page_reading *self = untyped;
    weir_arena *arena = &self->page->arena;
    if (is_named(node, "Key"))
        return read_text(node, arena, &self->key);
    if (is_named(node, "Size"))
        return read_text(node, arena, &self->size);
    if (is_named(node, "LastModified"))
        return read_text(node, arena, &self->modified);
    return AWS_OP_SUCCESS;
}

static int read_object(struct aws_xml_node *node, page_reading *self)
{
    self->key = self->size = self->modified = "";
    if (aws_xml_node_traverse(node, visit_object_field, self) != AWS_OP_SUCCESS)
        return AWS_OP_ERR;
    struct aws_date_time time;
    struct aws_byte_cursor modified = aws_byte_cursor_from_c_str(self->modified);
    uint64_t size;
    if (aws_date_time_init_from_str_cursor(&time, &modified, AWS_DATE_FORMAT_ISO_8601) ||
        aws_byte_cursor_utf8_parse_u64(aws_byte_cursor_from_c_str(self->size), &size))
        return AWS_OP_ERR;
    *WEIR_PUSH(&self->page->objects, weir_stored_file) = (weir_stored_file){
        self->key, (int64_t)size, (int64_t)aws_date_time_as_millis(&time) * WEIR_MILLISECOND};
    return AWS_OP_SUCCESS;
}

static int visit_page_field(struct aws_xml_node *node, void *untyped)
{
    page_reading *self = untyped;
    if (is_named(node, "Contents"))
        return read_object(node, self);
    if (is_named(node, "IsTruncated"))
        return read_text(node, &self->page->arena, &self->is_truncated);
    if (is_named(node, "NextContinuationToken"))
        return read_text(node, &self->page->arena, &self->page->next_token);
    return AWS_OP_SUCCESS;
}

bool weir_s3_page_parse(weir_bytes document, weir_s3_page *page)
{
    page_reading self = {.page = page, .is_truncated = ""};
    if (!read_document(document, (reading){"ListBucketResult", visit_page_field, &self}))
        return false;
    if (strcmp(self.is_truncated, "true") == 0)
        return page->next_token && page->next_token[0];
    page->next_token = NULL;
    return strcmp(self.is_truncated, "false") == 0;
}

void weir_s3_page_release(weir_s3_page *page)
{
    weir_buffer_release(&page->objects);
    weir_arena_release(&page->arena);
    *page = (weir_s3_page){0};
}
