/* Text from a file or from the network, made safe to show. */
#pragma once

/* Turns control characters and bad UTF-8 into '?', in place. */
char *make_printable(char *text);
