/* One connection: client.c moves its bytes, requests.c acts on them, delivery.c sends events. */
#pragma once

#include "job/submission.h"
#include "loop/channel.h"
#include "server/server.h"

/* Why a client's lane stands still. */
enum {
    HOLD_FOR_ANSWER = 1,
    HOLD_FOR_READING = 2,
};

/* Events that differ only in their ids, payloads and data, gathered into one message. */
typedef struct EventRun {
    Pb__Event event;
    size_t payload_size;
    Buffer ids, payloads;
    bool has_data;
    Buffer part_sizes, parts;
} EventRun;

struct Client {
    Server *server;
    List link;
    Channel channel;
    Watcher process; /* a pidfd, for Hello.ends_with_process */
    Task flush;
    Task backlog;                /* queued while frames that were read wait for their turn */
    struct Client **asks_status; /* while the engine is asked, where the answer finds it */
    Scope *scope;
    Submission *submission; /* the open one */
    Caller *caller;
    EventRun run;
    uint64_t opened;
    Fault fault;        /* once set, the connection ends at the next flush */
    bool promised_more; /* the last Turn left its phase open */
    bool greeted, answers, awaits_shutdown;
    int beyond_limit; /* EUSERS or EMFILE for a spare one, which has the next three, and else 0 */
    List in_spares;
    Timer spare_time;
    void (*on_closed)(Client *client);
};

#define REPLY(CASE, member, value)                                 \
    (&(Pb__Reply){PROTOBUF_C_MESSAGE_INIT(&pb__reply__descriptor), \
                  .body_case = PB__REPLY__BODY_##CASE, .member = (value)})

/* Takes the descriptor. NULL if there is no memory. */
Client *client_open(Server *server, int fd);

/* Makes the connection end with the process that made it. */
void client_watch_process(Client *client);

/* Sets a spare client's fault to the limit that it is beyond. */
int client_refuse(Client *client);

/* Ends the connection because the daemon is stopping. */
void client_dismiss(Client *client);

/* Adds to the output, which is flushed soon. */
void client_send(Client *client, const Pb__Reply *reply);

/* Its later requests wait for the answer. An error, in `client->fault`, is fatal. */
int client_ask_status(Client *client);

/* Writes the output. It may free the client. */
void client_flush(Client *client);

/* Acts on a request, and may take over its arena. An error, in `client->fault`, is fatal. */
int client_handle(Client *client, Arena *arena, const Pb__Request *request);

/* Marks the newest descriptor list as bad if it holds what the daemon must not keep. */
void client_screen_descriptors(Client *client);

/* The descriptor list of a job that has `descriptors`. An error, in `client->fault`, is fatal. */
int client_claim_descriptors(Client *client, const Pb__Job *spec, FdList **ret);

extern const ScopeHooks client_scope_hooks;
