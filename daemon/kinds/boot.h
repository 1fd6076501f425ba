#pragma once

#include "common/process/process.h"

/* A digest of the boot's id, for a checkpoint. */
static inline int boot_digest_read(uint64_t *ret) {
    BootId boot = {0};

    int r = boot_id_read(&boot);
    *ret = 0;
    for (size_t i = 0; i < sizeof(boot.text); i++)
        *ret = *ret * 31 + (uint8_t)boot.text[i];
    return r;
}
