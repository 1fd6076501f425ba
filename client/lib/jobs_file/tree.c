/* From libyaml's events, since its loader has no limits. */
#include "lib/jobs_file/tree.h"

#include <stdarg.h>
#include <yaml.h>

#include "common/base64.h"
#include "common/map.h"

#define QUOTE_IT "put the value in quotes"

typedef struct Weight {
    size_t nodes, bytes;
} Weight;

typedef struct Anchor {
    const char *name;
    const Node *node;
    Weight weight;
} Anchor;

typedef struct Parser {
    Tree *tree;
    ProtobufCBinaryData text;
    yaml_parser_t yaml;
    yaml_event_t event;
    Map anchors;
    Weight weight; /* of all so far, with each alias written out */
} Parser;

int tree_refuse(Tree *tree, size_t line, const char *format, ...) {
    char cause[sizeof(tree->fault.message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    return fault_set(&tree->fault, EINVAL, "%.300s:%zu: %s", tree->name, line, cause);
}

int tree_out_of_memory(Tree *tree) {
    return fault_system(&tree->fault, ENOMEM, "cannot read %.300s", tree->name);
}

static bool is_either(const char *word, const char *one, const char *other) {
    return strcasecmp(word, one) == 0 || strcasecmp(word, other) == 0;
}

bool word_is_null(const char *word) {
    return is_either(word, "null", "~");
}

bool word_is_true(const char *word) {
    return is_either(word, "true", "yes") || strcasecmp(word, "on") == 0;
}

bool word_is_false(const char *word) {
    return is_either(word, "false", "no") || strcasecmp(word, "off") == 0;
}

/* ---- Events ---- */

static const char *cure_of(const yaml_parser_t *yaml) {
    static const struct {
        const char *symptom, *cure;
    } cures[] = {
        {"an alias", "a value that starts with * needs quotes, as in \"*/5 * * * *\""},
        {"an anchor", "& starts an anchor, and [ a list; " QUOTE_IT},
        {"cannot start any token",
         "indent with spaces, not tabs, and put a value that starts with @, % or ` in quotes"},
        {"tab character", "indent with spaces"},
        {"mapping values", "check the indentation, and if the value has \": \" in it, " QUOTE_IT},
        {"escape character", "use 'single quotes', in which a backslash is text"},
        {"end of stream", "a quote is not closed, or the file is cut off"},
        {"a flow", "close the bracket, and put a value that has any of , [ ] { } in quotes"},
        {"expected ':'", "write KEY: VALUE, with a space after the colon"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cures); i++)
        if (strstr(yaml->problem, cures[i].symptom) ||
            (yaml->context && strstr(yaml->context, cures[i].symptom)))
            return cures[i].cure;
    return "check the indentation, or put the whole value in quotes";
}

static size_t line_at(ProtobufCBinaryData text, size_t offset) {
    size_t line = 1;

    for (size_t i = 0; i < MIN(offset, text.len); i++)
        line += text.data[i] == '\n';
    return line;
}

static int refuse_syntax(Parser *parser) {
    const yaml_parser_t *yaml = &parser->yaml;

    if (yaml->error == YAML_MEMORY_ERROR)
        return tree_out_of_memory(parser->tree);
    if (yaml->error == YAML_READER_ERROR)
        return tree_refuse(parser->tree, line_at(parser->text, yaml->problem_offset),
                           "%s; save the file as UTF-8 text", yaml->problem);

    /* What was left open is at fault, however far the parser has come. */
    bool left_open =
        yaml->context && (strstr(yaml->context, "quoted") || strstr(yaml->context, "a flow") ||
                          strstr(yaml->context, "simple key"));
    size_t line = left_open ? yaml->context_mark.line : yaml->problem_mark.line;
    return tree_refuse(parser->tree, line + 1, "%s; %s", yaml->problem, cure_of(yaml));
}

static int advance(Parser *parser) {
    yaml_event_delete(&parser->event);
    return yaml_parser_parse(&parser->yaml, &parser->event) ? 0 : refuse_syntax(parser);
}

static size_t line_of(const Parser *parser) {
    return parser->event.start_mark.line + 1;
}

static int weigh(Parser *parser, Weight more) {
    parser->weight.nodes += more.nodes;
    parser->weight.bytes += more.bytes;
    if (parser->weight.nodes <= LIMIT_JOBS_FILE_NODES && parser->weight.bytes <= LIMIT_JOBS_FILE)
        return 0;
    return tree_refuse(parser->tree, line_of(parser),
                       "with its aliases written out, the file passes the limit of 64 MiB or "
                       "of %u keys and values; split it",
                       LIMIT_JOBS_FILE_NODES);
}

/* ---- Maps ---- */

static int compare_entries(const void *left, const void *right) {
    return strcmp(((const Entry *)left)->key->text, ((const Entry *)right)->key->text);
}

const Node *node_find(const Node *map, const char *key) {
    Entry wanted = {.key = &(Node){.text = key}};

    if (!map || !map->by_key)
        return NULL;
    const Entry *found = bsearch(&wanted, map->by_key, map->count, sizeof(wanted), compare_entries);
    return found ? found->value : NULL;
}

static int keep_entries(Tree *tree, Node *node, const Buffer *entries) {
    node->count = buffer_size(entries) / sizeof(Entry);
    if (node->count == 0)
        return 0;
    node->entries = arena_copy(&tree->arena, buffer_data(entries), buffer_size(entries));
    if (node->type == NODE_MAP)
        node->by_key = arena_copy(&tree->arena, buffer_data(entries), buffer_size(entries));
    if (tree->arena.failed)
        return tree_out_of_memory(tree);
    if (node->type != NODE_MAP)
        return 0;

    qsort(node->by_key, node->count, sizeof(Entry), compare_entries);
    for (size_t i = 1; i < node->count; i++) {
        const Node *one = node->by_key[i - 1].key, *other = node->by_key[i].key;
        if (strcmp(one->text, other->text) == 0)
            return tree_refuse(tree, MAX(one->line, other->line),
                               "\"%.60s\" is already on line %zu; remove or rename one", one->text,
                               MIN(one->line, other->line));
    }
    return 0;
}

static bool is_merge(const Entry *entry) {
    return entry->key->plain && strcmp(entry->key->text, "<<") == 0;
}

/* Appends the entries whose keys are not yet among the `seen`. */
static int append_unseen(Tree *tree, Buffer *entries, Map *seen, const Node *map) {
    ENTRY_EACH(entry, map) {
        if (map_find_name(seen, entry->key->text))
            continue;
        if (map_add(seen, (void *)&entry->key->text) < 0 ||
            buffer_append(entries, entry, sizeof(*entry)) < 0)
            return tree_out_of_memory(tree);
    }
    return 0;
}

/* YAML's "<<: *a" adds the keys of another map that this one lacks. Of [*a, *b], the first wins. */
static int merge(Tree *tree, Node *map, Entry merging) {
    Node single = {.entries = &merging, .count = 1};
    const Node *list = merging.value->type == NODE_LIST ? merging.value : &single;
    AUTO_BUFFER Buffer entries = {0};
    Map seen = MAP_BY_NAME;

    ENTRY_EACH(other, list)
        if (other->value->type != NODE_MAP)
            return tree_refuse(tree, merging.key->line,
                               "<< takes a map or a list of maps, as in <<: *common");
    int r = append_unseen(tree, &entries, &seen, map);
    for (size_t i = 0; r == 0 && i < list->count; i++)
        r = append_unseen(tree, &entries, &seen, list->entries[i].value);
    map_clear(&seen, NULL);
    return r < 0 ? r : keep_entries(tree, map, &entries);
}

/* ---- Nodes: each function starts at its node's first event, and stops at the last ---- */

static int parse_node(Parser *parser, unsigned depth, const Node **ret);

static int parse_alias(Parser *parser, const Node **ret) {
    const char *name = (const char *)parser->event.data.alias.anchor;
    const Anchor *anchor = map_find_name(&parser->anchors, name);

    if (!anchor)
        return tree_refuse(parser->tree, line_of(parser),
                           "no &%.60s comes before this; if the * is text, " QUOTE_IT, name);
    *ret = anchor->node;
    return weigh(parser, anchor->weight);
}

static int refuse_tag(Parser *parser) {
    return tree_refuse(parser->tree, line_of(parser), "a leading ! is a tag to YAML; " QUOTE_IT);
}

static int parse_text(Parser *parser, Node *node) {
    Tree *tree = parser->tree;
    const char *tag = (const char *)parser->event.data.scalar.tag;
    const char *value = (const char *)parser->event.data.scalar.value;

    node->size = parser->event.data.scalar.length;
    node->plain = !tag && parser->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    char *text = arena_copy(&tree->arena, value, node->size + 1);
    if (!text)
        return tree_out_of_memory(tree);
    node->text = text;

    /* Text from a web page often has them, and nobody can see them. */
    if (node->plain && strstr(text, NO_BREAK_SPACE))
        return tree_refuse(tree, node->line,
                           "there is a no-break space here; type a plain one, or " QUOTE_IT);

    if (tag && strcmp(tag, BINARY_TAG) == 0) {
        ssize_t size = base64_decode(value, node->size, (uint8_t *)text);
        if (size < 0)
            return tree_refuse(tree, node->line, "!!binary needs base64");
        node->size = (size_t)size;
        text[size] = '\0';
    } else if (tag && strcmp(tag, YAML_STR_TAG) != 0) {
        return refuse_tag(parser);
    }
    return weigh(parser, (Weight){.bytes = node->size});
}

static int parse_entry(Parser *parser, NodeType type, unsigned depth, Entry *ret) {
    if (type == NODE_MAP) {
        if (parse_node(parser, depth, &ret->key) < 0)
            return -1;
        if (ret->key->type != NODE_TEXT || strlen(ret->key->text) != ret->key->size)
            return tree_refuse(
                parser->tree, ret->key->line,
                "a key must be text with no NUL; if the brackets are text, " QUOTE_IT);
        if (advance(parser) < 0)
            return -1;
    }
    return parse_node(parser, depth, &ret->value);
}

static int parse_entries(Parser *parser, Node *node, unsigned depth) {
    Tree *tree = parser->tree;
    AUTO_BUFFER Buffer entries = {0};
    Entry merging = {0};

    if (depth > LIMIT_JOBS_FILE_DEPTH)
        return tree_refuse(tree, node->line, "this is nested deeper than the limit of %u",
                           LIMIT_JOBS_FILE_DEPTH);
    for (;;) {
        Entry entry = {0};
        if (advance(parser) < 0)
            return -1;
        if (parser->event.type == YAML_SEQUENCE_END_EVENT ||
            parser->event.type == YAML_MAPPING_END_EVENT)
            break;
        if (parse_entry(parser, node->type, depth, &entry) < 0)
            return -1;
        if (node->type == NODE_MAP && is_merge(&entry)) {
            if (merging.key)
                return tree_refuse(tree, entry.key->line,
                                   "<< is already on line %zu; write <<: [*one, *other]",
                                   merging.key->line);
            merging = entry;
        } else if (buffer_append(&entries, &entry, sizeof(entry)) < 0) {
            return tree_out_of_memory(tree);
        }
    }
    if (keep_entries(tree, node, &entries) < 0)
        return -1;
    return merging.key ? merge(tree, node, merging) : 0;
}

static int parse_node(Parser *parser, unsigned depth, const Node **ret) {
    const yaml_event_t *event = &parser->event;
    Arena *arena = &parser->tree->arena;
    Node blank = {.line = line_of(parser), .text = ""};
    const yaml_char_t *label = event->data.scalar.anchor;
    Weight before = parser->weight;

    if (event->type == YAML_ALIAS_EVENT)
        return parse_alias(parser, ret);
    if (event->type == YAML_SEQUENCE_START_EVENT) {
        if (event->data.sequence_start.tag)
            return refuse_tag(parser);
        blank.type = NODE_LIST;
        label = event->data.sequence_start.anchor;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        if (event->data.mapping_start.tag)
            return refuse_tag(parser);
        blank.type = NODE_MAP;
        label = event->data.mapping_start.anchor;
    }
    const char *name = label ? arena_copy_string(arena, (const char *)label) : NULL;
    Node *node = arena_copy(arena, &blank, sizeof(blank));
    if (!node || arena->failed)
        return tree_out_of_memory(parser->tree);
    *ret = node;

    int r =
        node->type == NODE_TEXT ? parse_text(parser, node) : parse_entries(parser, node, depth + 1);
    if (r < 0 || weigh(parser, (Weight){.nodes = 1}) < 0)
        return -1;
    if (!name)
        return 0;

    /* Only now, so that no node can hold itself. */
    Anchor anchor = {
        name, node, {parser->weight.nodes - before.nodes, parser->weight.bytes - before.bytes}};
    Anchor *kept = arena_copy(arena, &anchor, sizeof(anchor));
    if (!kept || map_replace(&parser->anchors, kept) < 0)
        return tree_out_of_memory(parser->tree);
    return 0;
}

/* A file that has only comments has no document, and so no root. */
static int parse_stream(Parser *parser) {
    Tree *tree = parser->tree;

    while (parser->event.type != YAML_STREAM_END_EVENT) {
        if (advance(parser) < 0)
            return -1;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (tree->root)
            return tree_refuse(tree, line_of(parser),
                               "a second document starts here; remove the ---");
        if (advance(parser) < 0 || parse_node(parser, 0, &tree->root) < 0)
            return -1;
    }
    return 0;
}

int tree_parse(Tree *tree, ProtobufCBinaryData text) {
    Parser parser = {.tree = tree, .text = text, .anchors = MAP_BY_NAME};

    if (text.len == 0)
        return 0;
    if (!yaml_parser_initialize(&parser.yaml))
        return tree_out_of_memory(tree);
    yaml_parser_set_input_string(&parser.yaml, text.data, text.len);
    int r = parse_stream(&parser);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    map_clear(&parser.anchors, NULL);
    return r < 0 ? -tree->fault.number : 0;
}
