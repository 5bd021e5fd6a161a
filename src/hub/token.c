/* Resume tokens: where a session is, and the secret that proves it to be the player's. */
#include <openssl/crypto.h>

#include "hub/internal.h"
#include "wire/cursor.h"

/* The slot goes on the wire as 0 for none, so that a token of zeros leads nowhere. */
struct bytes session_token(const struct session *session, uint8_t out[static RESUME_TOKEN_SIZE])
{
    const struct cluster_view *view = session->hub->uplink.view;
    struct writer writer = {.capacity = RESUME_TOKEN_SIZE};

    writer.out = out;
    write_number(&writer, view ? view->self + 1U : 0, 1);
    write_number(&writer, session->self, sizeof(handle));
    write_bytes(&writer, (struct bytes){session->secret, sizeof session->secret});
    return (struct bytes){out, writer.size};
}

bool resume_token_read(struct bytes bytes, struct resume_token *token)
{
    struct reader reader = {bytes, false};

    if (bytes.size != RESUME_TOKEN_SIZE || bytes.data[0] > CLUSTER_SLOTS)
        return false;

    uint64_t place = read_number(&reader, 1);
    token->slot = place == 0 ? NO_SLOT : (uint8_t)(place - 1);
    token->session = read_number(&reader, sizeof(handle));
    memcpy(token->secret, reader.rest.data, sizeof token->secret);
    return true;
}

/* In a cluster, whatever the slot: a node's can change while its sessions last. */
struct session *session_by_token(const struct hub *hub, const struct resume_token *token)
{
    struct session *session = handle_get(&hub->sessions, token->session);
    bool proved = session_can_resume(session) && session->admitted &&
                  (hub->uplink.view || token->slot == NO_SLOT) &&
                  CRYPTO_memcmp(token->secret, session->secret, sizeof token->secret) == 0;

    return proved ? session : NULL;
}
