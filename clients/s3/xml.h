/* The XML that S3 answers with. */
#pragma once

#include "clients/storage.h"

/* Copies the text of the root's child `name`, cut to fit; "" if there is none. */
void weir_s3_xml_field(weir_bytes document, const char *name, char *text, size_t capacity);

typedef struct {
    weir_arena arena;
    weir_buffer objects;    /* weir_stored_file, with whole keys */
    const char *next_token; /* NULL on the last page */
} weir_s3_page;

/* Fills a zeroed page. False if the document is not a whole page of a listing. */
bool weir_s3_page_parse(weir_bytes document, weir_s3_page *page);
void weir_s3_page_release(weir_s3_page *page);
