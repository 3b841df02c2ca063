#include "formats/lmdb/lmdb.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/text.h"

#define MAGIC UINT32_C(0xbeefc0de)

enum {
    MIN_PAGE = 512,
    MAX_PAGE = 1 << 16,
    MAX_DEPTH = 32,

    BRANCH_PAGE = 1,
    LEAF_PAGE = 2,
    VALUE_IN_OVERFLOW_PAGES = 1,
    VALUE_IS_DATABASE = 2,
    DUPLICATE_KEYS = 4,
};

typedef struct page_header {
    uint64_t number;
    uint16_t unused, flags;
    uint16_t pointers_end, nodes_start;
} page_header;

typedef struct tree {
    uint32_t page_size; /* set only in the file's first tree */
    uint16_t flags, depth;
    uint64_t page_counts[3];
    uint64_t entries, root;
} tree;

/* The file starts with two meta pages. The one with the later transaction is current. */
typedef struct meta_page {
    page_header header;
    uint32_t magic, version;
    uint64_t address, map_size;
    tree free_pages, main;
    uint64_t last_page, transaction;
} meta_page;

/* A node is followed by its key and, in a leaf, by its value. In a branch, the first three fields
 * together are the child's page number. */
typedef struct node {
    uint16_t size_low, size_high, flags;
    uint16_t key_size;
} node;

typedef struct walk {
    const fdl_file *file;
    size_t page_size;
    uint64_t visits_left; /* a damaged tree may contain a cycle */
    const char *wanted;   /* the name of the database being searched for, or NULL */
    tree found;
    bool is_found;
    fdl_text databases; /* the names of the databases seen so far */
    fdl_index *index;
    fdl_error *error;
} walk;

static fdl_status fail_page(walk *self, uint64_t number)
{
    return fdl_fail(self->error, FDL_ERROR_DATA, "it is damaged or cut off at page %" PRIu64,
                    number);
}

static bool lies_in_file(const walk *self, uint64_t page, uint64_t size)
{
    return page <= self->file->size / self->page_size &&
           size <= self->file->size - page * self->page_size;
}

static void visit_database(walk *self, const char *name, size_t size)
{
    fdl_text_append(&self->databases, "%s%.*s", self->databases.chars[0] ? ", " : "", (int)size,
                    name);
    if (self->wanted && strlen(self->wanted) == size && memcmp(self->wanted, name, size) == 0) {
        memcpy(&self->found, name + size, sizeof self->found);
        self->is_found = true;
    }
}

/* `key` is the key's offset in the page. */
static fdl_status visit_leaf(walk *self, uint64_t number, const char *page, node head, size_t key)
{
    const size_t size = head.size_low | (size_t)head.size_high << 16, at = key + head.key_size;
    const size_t inline_size = head.flags & VALUE_IN_OVERFLOW_PAGES ? sizeof(uint64_t) : size;
    if (at + inline_size > self->page_size || head.flags > VALUE_IS_DATABASE ||
        (head.flags == VALUE_IS_DATABASE && size != sizeof(tree)))
        return fail_page(self, number);
    if (head.flags == VALUE_IS_DATABASE)
        visit_database(self, page + key, head.key_size);
    if (head.flags == VALUE_IS_DATABASE || self->wanted)
        return FDL_OK;

    const uint64_t start = number * self->page_size;
    fdl_extent value = {(int64_t)(start + at), (int64_t)size};
    if (head.flags == VALUE_IN_OVERFLOW_PAGES) {
        memcpy(&number, page + at, sizeof number);
        if (!lies_in_file(self, number, sizeof(page_header) + size))
            return fail_page(self, number);
        value.offset = (int64_t)(number * self->page_size + sizeof(page_header));
    }
    const fdl_extent key_extent = {(int64_t)(start + key), head.key_size};
    FDL_TRY(fdl_blob_append(&self->index->metadata, &key_extent, sizeof key_extent, self->error));
    return fdl_index_add(self->index, value, self->error);
}

/* `page` is a buffer with space for one page at this depth and one at each depth below. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_status visit(walk *self, uint64_t number, int depth, char *page)
{
    if (!lies_in_file(self, number, self->page_size) || self->visits_left-- == 0)
        return fail_page(self, number);
    FDL_TRY(fdl_read_at(self->file->descriptor, (int64_t)(number * self->page_size), page,
                        self->page_size, self->error));
    const page_header *header = (const page_header *)page;
    if (header->number != number || header->pointers_end > self->page_size ||
        (header->flags & (BRANCH_PAGE | LEAF_PAGE)) != (depth > 1 ? BRANCH_PAGE : LEAF_PAGE))
        return fail_page(self, number);

    const uint16_t *end = (const uint16_t *)page + header->pointers_end / 2;
    for (const uint16_t *pointer = (const uint16_t *)(header + 1); pointer < end; pointer++) {
        node head;
        if (*pointer < header->pointers_end || *pointer + sizeof head > self->page_size)
            return fail_page(self, number);
        memcpy(&head, page + *pointer, sizeof head);
        const uint64_t child =
            head.size_low | (uint64_t)head.size_high << 16 | (uint64_t)head.flags << 32;
        FDL_TRY(depth > 1 ? visit(self, child, depth - 1, page + self->page_size)
                          : visit_leaf(self, number, page, head, *pointer + sizeof head));
    }
    return FDL_OK;
}

static fdl_status walk_tree(walk *self, const tree *top)
{
    if (top->flags & DUPLICATE_KEYS)
        return fdl_fail(self->error, FDL_ERROR_DATA,
                        "its keys may have several values each (MDB_DUPSORT), which is not read");
    if (top->entries == 0)
        return FDL_OK;
    if (top->depth == 0 || top->depth > MAX_DEPTH)
        return fail_page(self, top->root);
    char *pages = calloc(top->depth, self->page_size);
    if (!pages)
        return fdl_fail_memory(self->error);
    self->visits_left = self->file->size / self->page_size;
    self->databases.chars[0] = '\0';
    const fdl_status status = visit(self, top->root, top->depth, pages);
    free(pages);
    return status;
}

static bool read_meta(const fdl_file *file, size_t offset, meta_page *meta)
{
    return fdl_read_at(file->descriptor, (int64_t)offset, meta, sizeof *meta, NULL) == FDL_OK &&
           meta->magic == MAGIC && meta->version == 1;
}

static fdl_status find_tree(walk *self, tree *top)
{
    meta_page first, second;
    if (!read_meta(self->file, 0, &first))
        return fdl_fail(self->error, FDL_ERROR_DATA, "it is not an LMDB file of a 64-bit machine");
    const size_t size = self->page_size = first.free_pages.page_size;
    if (size < MIN_PAGE || size > MAX_PAGE || (size & (size - 1)) != 0 ||
        !read_meta(self->file, size, &second))
        return fail_page(self, 1);
    *top = second.transaction > first.transaction ? second.main : first.main;
    if (!self->wanted)
        return FDL_OK;
    FDL_TRY(walk_tree(self, top));
    if (!self->is_found)
        return fdl_fail(self->error, FDL_ERROR_USAGE, "it has no database '%s'%s%s", self->wanted,
                        self->databases.chars[0] ? ", only " : "", self->databases.chars);
    *top = self->found;
    self->wanted = NULL;
    return FDL_OK;
}

fdl_status fdl_lmdb_scan(const void *database, const fdl_file *file, fdl_index *index,
                         fdl_error *error)
{
    walk self = {file, .wanted = database, .index = index, .error = error};
    tree top = {0};
    FDL_TRY(find_tree(&self, &top));
    FDL_TRY(walk_tree(&self, &top));
    if (self.databases.chars[0] && !database)
        return fdl_fail(error, FDL_ERROR_USAGE, "it holds named databases; give `database`: %s",
                        self.databases.chars);
    if ((uint64_t)index->count != top.entries)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it is damaged: it has %" PRId64 " records, but claims %" PRIu64,
                        index->count, top.entries);
    return FDL_OK;
}
