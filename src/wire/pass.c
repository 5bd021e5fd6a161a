#include "wire/pass.h"

#include <assert.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "wire/fields.h"

enum {
    SIGNATURE_SIZE = SHA256_DIGEST_LENGTH
};

/* clang-format off */
#define NUMBER(member) FIELD_OF(struct pass, FIELD_NUMBER, member)
#define STRING(member) FIELD_OF(struct pass, FIELD_STRING, member)
#define ARRAY(member)  FIELD_OF(struct pass, FIELD_ARRAY, member)

static const struct field layout[] = {
    NUMBER(purpose), NUMBER(expires_ms), ARRAY(peer.ip), NUMBER(peer.port), NUMBER(protocol),
    NUMBER(capabilities), NUMBER(has_ticket), NUMBER(rated), NUMBER(rating),
    NUMBER(wish.kind), STRING(wish.name), NUMBER(wish.scenario), NUMBER(wish.game_id),
    NUMBER(wish.invite), STRING(wish.build), NUMBER(wish.rated), NUMBER(wish.rating),
    NUMBER(wish.waited_ms),
    STRING(token), NUMBER(sent), NUMBER(received), NUMBER(list), NUMBER(list_scenario), STRING(view),
    {FIELD_END, 0, 0},
};
/* clang-format on */

static bool sign(struct bytes content, const uint8_t key[static KEY_SIZE],
                 uint8_t signature[static SIGNATURE_SIZE])
{
    return HMAC(EVP_sha256(), key, KEY_SIZE, content.data, content.size, signature, NULL) != NULL;
}

struct bytes pass_encode(const struct pass *pass, const uint8_t key[static KEY_SIZE],
                         uint8_t out[static PASS_MAX])
{
    struct writer writer = {out, PASS_MAX - SIGNATURE_SIZE, 0};

    fields_write(&writer, layout, pass);
    assert(writer.size <= writer.capacity);

    bool ok = sign((struct bytes){out, writer.size}, key, out + writer.size);
    return (struct bytes){out, ok ? writer.size + SIGNATURE_SIZE : 0};
}

bool pass_decode(struct bytes signed_pass, const uint8_t key[static KEY_SIZE], struct pass *pass)
{
    uint8_t signature[SIGNATURE_SIZE];

    if (signed_pass.size < SIGNATURE_SIZE || signed_pass.size > PASS_MAX)
        return false;

    struct reader reader = {{signed_pass.data, signed_pass.size - SIGNATURE_SIZE}, false};
    if (!sign(reader.rest, key, signature) ||
        CRYPTO_memcmp(signature, signed_pass.data + reader.rest.size, SIGNATURE_SIZE) != 0)
        return false;
    memset(pass, 0, sizeof *pass);
    memcpy(&pass->id, signature, sizeof pass->id);
    fields_read(&reader, layout, pass);
    return !reader.overrun;
}
