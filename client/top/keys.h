#pragma once

#include "top/view.h"

/* Acts on each key that has been typed. False if one says to quit. */
bool keys_take(View *view);
