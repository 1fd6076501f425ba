/* A jobs file, as far as the frames of its Apply. Also: any bytes that are written are read back.
 */
#include "lib/jobs_file/read.h"
#include "lib/jobs_file/writer.h"
#include "tests/fuzz/fuzz.h"

static void check_jobs(const Tree *tree, ProtobufCBinaryData frames, Arena *arena) {
    ENTRY_EACH(entry, node_find(tree->root, "jobs")) {
        Pb__Job *job;
        assert(frames_next(&frames, &pb__job__descriptor, arena, &job) == 0);
        assert(job->exec->n_argv > 0 && job->exec->detach && job->exec->clean_env);
        assert(strcmp(job->exec->name, entry->key->text) == 0);
    }
    assert(frames.len == 0);
}

static void check_reading(ProtobufCBinaryData text) {
    Pb__Apply apply = PB__APPLY__INIT;
    AUTO_ARENA Arena arena = {0};
    Tree tree = {.name = "file"};

    int r = tree_parse(&tree, text);
    if (r == 0)
        r = jobs_file_read(&tree, &arena, &apply);
    if (accepted(r, &tree.fault))
        check_jobs(&tree, apply.jobs, &arena);
    else
        assert(strncmp(tree.fault.message, "file:", strlen("file:")) == 0);
    arena_free(&tree.arena);
}

static void check_same(const Node *node, ProtobufCBinaryData bytes) {
    assert(node->type == NODE_TEXT && bytes_equal(bytes_of(node->text, node->size), bytes));
    assert(!node->plain || !(word_is_null(node->text) || word_is_false(node->text)));
}

static void check_writing(ProtobufCBinaryData bytes) {
    Tree tree = {.name = "file"};
    Writer writer;
    char *text;
    size_t size;

    FILE *out = open_memstream(&text, &size);
    writer_open(&writer, out);
    write_word(&writer, "one");
    write_bytes(&writer, bytes, false);
    write_word(&writer, "list");
    write_list(&writer, &bytes, 1);
    assert(writer_close(&writer) == 0);
    fclose(out);

    assert(tree_parse(&tree, bytes_of(text, size)) == 0);
    check_same(node_find(tree.root, "one"), bytes);
    assert(node_find(tree.root, "list")->count == 1);
    check_same(node_find(tree.root, "list")->entries[0].value, bytes);
    arena_free(&tree.arena);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_reading(bytes_of(data, size));
    check_writing(bytes_of(data, size));
    return 0;
}
