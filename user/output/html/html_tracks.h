/*
 * The page's samples: what it needs to weigh a call tree again for any thread and range of time.
 * Time is cut into at most a thousand ticks of a round length, and the samples that share a tick, a
 * thread and a stack become one row. So a range of whole ticks has exactly the weights of --time.
 */
#pragma once

#include "output/flame.h"
#include "output/html/html_json.h"

/*
 * Adds "tracks", one for each flame, with their "threads" and ticks. Returns the tracks' numbers as
 * a growable array of LEB128 bytes, in the order in which page/track.js reads them.
 */
uint8_t *html_add_tracks(json_object *model, struct flame *const *flames, size_t count);
