#include "keeper/ledger.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "common/macros.h"
#include "keeper.pb-c.h"
#include "tests/unit/scratch.h"

static const BootId this_boot = {"this"}, next_boot = {"next"};
static Ledger ledger = {.fd = -1};

/* As the next keeper would. Gives the epoch. */
static uint64_t reopen(const BootId *boot) {
    AUTO_CLOSE int folder = open(scratch, O_PATH);
    ledger_close(&ledger);
    ck_assert_int_eq(ledger_open(&ledger, folder, boot), 0);
    ck_assert_uint_ne(ledger.header->epoch, 0);
    return ledger.header->epoch;
}

static LedgerSlot *take(uint64_t job) {
    LedgerSlot *slot;
    ck_assert_int_eq(ledger_take(&ledger, job, 1, &slot), 0);
    return slot;
}

START_TEST(a_killed_keeper_leaves_all_that_began) {
    uint64_t epoch = reopen(&this_boot);
    take(1)->ending = PB__ENDING__ENDING_EXITED;
    take(2)->pid = 100;
    take(3);

    ck_assert(reopen(&this_boot) == epoch);
    ck_assert(ledger.slots[0].job == 1 && ledger.slots[0].ending == PB__ENDING__ENDING_EXITED);
    ck_assert(ledger.slots[1].job == 2 && ledger.slots[1].ending == PB__ENDING__ENDING_NONE);
    ck_assert(ledger.slots[2].job == 0);
}

START_TEST(a_crash_of_the_machine_ends_the_epoch_and_keeps_results) {
    uint64_t epoch = reopen(&this_boot);
    take(1)->ending = PB__ENDING__ENDING_EXITED;
    take(2);

    ck_assert(reopen(&next_boot) != epoch);
    ck_assert(ledger.slots[0].ending == PB__ENDING__ENDING_EXITED);
    ck_assert(ledger.slots[1].ending == PB__ENDING__ENDING_LOST);
}

START_TEST(a_clean_exit_vouches_until_the_next_attempt) {
    uint64_t epoch = reopen(&this_boot);
    ledger_mark_clean(&ledger);
    ck_assert(reopen(&next_boot) == epoch);
    take(1);
    ck_assert(reopen(&this_boot) != epoch);
}

START_TEST(an_unreadable_ledger_starts_afresh) {
    for (int damage = 0; damage < 4; damage++) {
        uint64_t epoch = reopen(&this_boot);
        take(1)->ending = damage == 0 ? 99 : PB__ENDING__ENDING_EXITED;
        if (damage == 1)
            ledger.header->format[0]++;
        else if (damage > 1)
            ck_assert_int_eq(ftruncate(ledger.fd, damage == 2 ? 300 : 0), 0);

        ck_assert(reopen(&this_boot) != epoch);
        ck_assert(ledger.slots[0].job == 0);
    }
}

START_TEST(it_grows_and_uses_slots_again) {
    reopen(&this_boot);
    LedgerSlot *first = take(1);
    for (uint64_t job = 2; job <= 1000; job++)
        take(job)->pid = 100;
    first->exit_code = 3;
    ledger_release(&ledger, first);
    ck_assert(take(1001) == first && first->exit_code == 0);

    reopen(&this_boot);
    ck_assert(ledger.slots[999].job == 1000);
}

START_TEST(with_no_room_to_grow_a_slot_is_refused) {
    struct rlimit before;
    LedgerSlot *slot;

    reopen(&this_boot);
    for (size_t i = 0; i < ledger.count; i++)
        take(1 + i);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, before.rlim_max});
    int r = ledger_take(&ledger, 1000, 1, &slot);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(r, -EFBIG);
    ck_assert(take(1000)->job == 1000);
}

int main(void) {
    return run_in_scratch(CASE_OF("ledger", a_killed_keeper_leaves_all_that_began,
                                  a_crash_of_the_machine_ends_the_epoch_and_keeps_results,
                                  a_clean_exit_vouches_until_the_next_attempt,
                                  an_unreadable_ledger_starts_afresh, it_grows_and_uses_slots_again,
                                  with_no_room_to_grow_a_slot_is_refused));
}
