#pragma once

#include "top/view.h"

/* Draws the whole screen. ncurses sends only what has changed. */
void draw(View *view);
