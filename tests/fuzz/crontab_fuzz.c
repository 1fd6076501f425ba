#include <yaml.h>

#include "cli/crontab/crontab.h"
#include "common/calendar/zone.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    stderr = fopen("/dev/null", "we"); /* the fuzzer and the sanitizers keep their own */
    assert(stderr && zones_open() == 0);
    return 0;
}

/* Whatever it reads, it must print YAML. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Crontab crontab = {
        .source = "", .user = "root", .is_system = size & 1, .has_sendmail = size & 2};
    char *text = text_of(data, size), *printed;
    yaml_parser_t parser;
    yaml_document_t document;

    crontab_read(&crontab, text);
    FILE *out = open_memstream(&printed, &size);
    assert(out);
    crontab_print(&crontab, out);
    assert(fclose(out) == 0 && yaml_parser_initialize(&parser));
    yaml_parser_set_input_string(&parser, (const uint8_t *)printed, size);
    assert(yaml_parser_load(&parser, &document));
    yaml_document_delete(&document);
    yaml_parser_delete(&parser);
    crontab_free(&crontab);
    free(printed);
    free(text);
    return 0;
}
