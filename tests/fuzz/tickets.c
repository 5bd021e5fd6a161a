/* Tickets. The input is a header and claims, which are signed here, and then a ticket as it is. */
#include <openssl/hmac.h>
#include <stdlib.h>

#include "fuzz.h"
#include "policy/ticket.h"

enum {
    NOW = 1700000000
};

static const struct ticket_key key = {TICKET_MIN_KEY, "a key"};

static void append_base64(struct buffer *out, struct bytes bytes)
{
    uint8_t *text = buffer_reserve(out, 2 * bytes.size + 5);

    REQUIRE(text);
    EVP_EncodeBlock(text, bytes.data, (int)bytes.size);
    for (; *text && *text != '='; text++) {
        *text = *text == '+' ? '-' : *text == '/' ? '_' : *text;
        buffer_commit(out, 1);
    }
}

static void sign(struct buffer *token)
{
    struct bytes content = buffer_bytes(token);
    uint8_t mac[EVP_MAX_MD_SIZE];
    unsigned size;

    REQUIRE(HMAC(EVP_sha256(), key.bytes, (int)key.size, content.data, content.size, mac, &size));
    REQUIRE(buffer_append(token, bytes_of(".")));
    append_base64(token, (struct bytes){mac, size});
}

static void check_minting(const struct ticket *ticket)
{
    struct ticket again;
    char *token = ticket_mint(&key, ticket);

    REQUIRE(token && !ticket_verify(&key, bytes_of(token), NOW - 1, &again));
    REQUIRE(strcmp(again.name, ticket->name) == 0 && again.expires == ticket->expires);
    REQUIRE(again.rated == ticket->rated && again.rating == ticket->rating);
    free(token);
}

static void check_signed(struct buffer *token)
{
    static const struct ticket_key other_key = {TICKET_MIN_KEY, "another key"};
    struct ticket ticket;

    sign(token);

    const char *fault = ticket_verify(&key, buffer_bytes(token), NOW, &ticket);
    if (fault) {
        REQUIRE(is_plain(bytes_of(fault)));
    } else {
        REQUIRE(token->size <= TICKET_MAX_SIZE && ticket.expires >= NOW);
        REQUIRE(ticket.rated || ticket.rating == 0);
        check_minting(&ticket);
        REQUIRE(ticket_verify(&other_key, buffer_bytes(token), NOW, &ticket));
    }
    buffer_clear(token);
}

void fuzz_tickets(struct reader *input)
{
    struct buffer token = {0};
    struct ticket ticket;

    append_base64(&token, take_piece(input));
    REQUIRE(buffer_append(&token, bytes_of(".")));
    append_base64(&token, take_piece(input));
    check_signed(&token);
    if (input->rest.size == 0)
        return;
    REQUIRE(ticket_verify(&key, input->rest, NOW, &ticket));
    REQUIRE(buffer_append(&token, input->rest));
    check_signed(&token);
}
