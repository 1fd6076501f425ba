#include "engine/engine.h"
#include "kinds/kinds.h"
#include "proto/fields.h"
#include "proto/process_settings.h"
#include "server/client.h"

/* Schedules and queued jobs are taken up by the next daemon. Plans count as running. */
static bool is_replaceable(const Server *server) {
    if (!server->replaceable || server->client_count > 1)
        return false;
    EngineCounts counts = engine_counts(server->runtime->engine);
    return counts.running_commands + counts.running_plans == 0;
}

static int handle_hello(Client *client, const Pb__Hello *hello) {
    Pb__Welcome welcome = PB__WELCOME__INIT;

    if (hello->version != PB__VERSION__VERSION_1)
        return fault_set(&client->fault, EPROTONOSUPPORT,
                         "the client speaks version %d of the protocol, and the daemon version %d",
                         hello->version, PB__VERSION__VERSION_1);
    if (fields_check_known(&hello->base, &client->fault) < 0)
        return -EOPNOTSUPP;
    client->greeted = true;
    client->answers = hello->answers;
    if (hello->ends_with_process)
        client_watch_process(client);
    welcome.version = PB__VERSION__VERSION_1;
    welcome.pid = (uint32_t)getpid();
    welcome.state_directory = bytes_of_string(client->server->places->state);
    welcome.manager = client->server->manager;
    welcome.strict = true;
    welcome.clock = clock_read(CLOCK_BOOTTIME);
    if (is_replaceable(client->server))
        welcome.replaceable = client->server->replaceable;
    client_send(client, REPLY(WELCOME, welcome, &welcome));
    return 0;
}

static int handle_caller(Client *client, Arena *arena, const Pb__Caller *spec) {
    const char *cause = process_settings_check(spec->process);

    if (cause)
        return fault_set(&client->fault, EINVAL, "%s", cause);
    caller_drop(client->caller);
    client->caller = caller_new(arena, spec);
    if (client->caller)
        caller_charge(client->caller, client->scope);
    else
        scope_fail(client->scope, -ENOMEM);
    return 0;
}

/* NULL if the scope has failed. */
static Submission *open_submission(Client *client) {
    if (!client->submission)
        client->submission = submission_new(client->scope);
    return client->submission;
}

static int handle_job(Client *client, Arena *arena, const Pb__Job *spec) {
    Submission *submission = open_submission(client);
    FdList *fd_list = NULL;

    if (!submission)
        return 0;
    if (spec->descriptors && client_claim_descriptors(client, spec, &fd_list) < 0)
        return -EPROTO;
    int r = submission_add(submission, arena, spec, kind_of(spec), client->caller, &fd_list);
    fd_list_free(fd_list);
    if (r < 0)
        return fault_set(&client->fault, EPROTO,
                         "a job's id must be greater than all before it, and below 2^63");
    return 0;
}

static int handle_submit(Client *client, const Pb__Submit *submit) {
    Scope *scope = client->scope;
    Pb__Refusal refusal = PB__REFUSAL__INIT;
    Fault fault;

    if (submit->answer && !(scope->lane.holds & HOLD_FOR_ANSWER))
        return fault_set(&client->fault, EPROTO, "an answer came, but no Turn was open");

    if (submit->answer)
        lane_end_wait(&scope->lane);

    Submission *submission = open_submission(client);
    client->submission = NULL;
    if (submission && submission_commit(submission, submit, &refusal.step, &fault) == -EINVAL) {
        refusal.cause = fault.message;
        client_send(client, REPLY(REFUSAL, refusal, &refusal));
    }

    if (submit->answer) {
        scope->callbacks_due = false;
        lane_release(&scope->lane, HOLD_FOR_ANSWER);
    }
    return 0;
}

static void free_renewal(Task *task) {
    free(CONTAINER_OF(task, Renewal, request.done));
}

static int handle_renew(Client *client, const Pb__Renew *renew) {
    Renewal *renewal = malloc(sizeof(*renewal));
    if (!renewal)
        return fault_system(&client->fault, ENOMEM, "the daemon cannot renew the leases");

    *renewal =
        (Renewal){.request = {.type = REQUEST_RENEW, .done.run = free_renewal}, .renew = *renew};
    engine_submit(client->server->runtime->engine, &renewal->request);
    return 0;
}

static int handle_shutdown(Client *client) {
    Pb__Stopping stopping = server_count_stopping(client->server->runtime);

    client_send(client, REPLY(STOPPING, stopping, &stopping));
    client->awaits_shutdown = true;
    loop_stop(&client->server->runtime->loop);
    return 0;
}

static int handle_shutdown_if_idle(Client *client) {
    Pb__Refusal refusal = PB__REFUSAL__INIT;

    if (is_replaceable(client->server))
        return handle_shutdown(client);
    refusal.cause = "the daemon is in use, or was not started on demand";
    client_send(client, REPLY(REFUSAL, refusal, &refusal));
    return 0;
}

/* A job is checked as a step, which can be refused alone, and a Hello after its version. */
static int check_known(const Pb__Request *request, Fault *fault) {
    if (request->body_case == PB__REQUEST__BODY_JOB ||
        request->body_case == PB__REQUEST__BODY_HELLO)
        return fields_check_outermost(&request->base, fault);
    return fields_check_known(&request->base, fault);
}

static bool is_control(const Pb__Request *request) {
    if (request->body_case == PB__REQUEST__BODY_HELLO)
        return request->hello->control;
    return request->body_case == PB__REQUEST__BODY_STATUS ||
           request->body_case == PB__REQUEST__BODY_SHUTDOWN;
}

int client_handle(Client *client, Arena *arena, const Pb__Request *request) {
    if (client->greeted == (request->body_case == PB__REQUEST__BODY_HELLO))
        return fault_set(&client->fault, EPROTO, "a connection must begin with one Hello");
    if (client->beyond_limit && !is_control(request))
        return client_refuse(client);
    if (check_known(request, &client->fault) < 0)
        return -EOPNOTSUPP;

    switch (request->body_case) {
    case PB__REQUEST__BODY_HELLO:
        return handle_hello(client, request->hello);
    case PB__REQUEST__BODY_CALLER:
        return handle_caller(client, arena, request->caller);
    case PB__REQUEST__BODY_JOB:
        return handle_job(client, arena, request->job);
    case PB__REQUEST__BODY_SUBMIT:
        return handle_submit(client, request->submit);
    case PB__REQUEST__BODY_RENEW:
        return handle_renew(client, request->renew);
    case PB__REQUEST__BODY_STATUS:
        return client_ask_status(client);
    case PB__REQUEST__BODY_SHUTDOWN:
        return handle_shutdown(client);
    case PB__REQUEST__BODY_SHUTDOWN_IF_IDLE:
        return handle_shutdown_if_idle(client);
    default:
        return fault_set(&client->fault, EOPNOTSUPP, "the request is empty");
    }
}
