/*
 * jansson carries on when it is refused memory: its parser drops a character, which can change the
 * name in a ticket or overrun a buffer, and a reply loses a field. So it has a reserve to fall back
 * on, which holds any usual ticket or reply.
 */
#pragma once

/* From now on, jansson is for one thread, and what json_dumps() returns is not for free(). */
void json_memory_use_reserve(void);
