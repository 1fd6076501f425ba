#pragma once

/* A signalfd for INT, TERM and HUP, and for one more signal unless that is 0. They are blocked. */
int interruptions_catch(int also);
