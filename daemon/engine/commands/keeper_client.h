/* The engine's connection to the keeper, which it finds or starts when it first needs one. */
#pragma once

#include "engine/core.h"

/* The error for a start with options that the keeper of version 0.1.0 would drop. */
#define KEEPER_TOO_OLD EPROTONOSUPPORT

void keeper_client_init(Engine *engine,
                        void (*on_reply)(Engine *engine, const Pb__KeeperReply *reply));
void keeper_client_close(Engine *engine);

/* If it is not, this sets about it. A Synced reply comes when it is. */
bool keeper_is_ready(Engine *engine);

/* Where the commands of that caller would fall short of its process settings. */
Shortfall keeper_shortfall(const Engine *engine, const Pb__Caller *caller);

/* Passes on copies of `streams`, which may be NULL. */
int keeper_start(Engine *engine, const Pb__Start *start, const FdList *streams);

/* Sends now what would be sent before the thread next waits. */
void keeper_flush(Engine *engine);

/* These are lost with the connection, and are made good when the next one has synced. */
void keeper_stop(Engine *engine, Pb__Attempt attempt);
void keeper_set_paused(Engine *engine, Pb__Attempt attempt, bool paused);
void keeper_withdraw(Engine *engine, Pb__Attempt attempt);
void keeper_forget(Engine *engine, Pb__Attempt attempt);

/* The keeper must be ready. */
void keeper_kill(Engine *engine, Pb__Attempt attempt, int signal);
