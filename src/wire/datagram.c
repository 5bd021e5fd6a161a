#include "wire/datagram.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "wire/cursor.h"

enum {
    PROOF_SIZE = 16,
    PROVED_SIZE = BIND_DATAGRAM_SIZE - PROOF_SIZE
};

static bool prove(const uint8_t *datagram, const uint8_t *key,
                  uint8_t proof[static EVP_MAX_MD_SIZE])
{
    return HMAC(EVP_sha256(), key, KEY_SIZE, datagram, PROVED_SIZE, proof, NULL) != NULL;
}

bool bind_encode(const struct bind *bind, const uint8_t key[static KEY_SIZE],
                 uint8_t out[static BIND_DATAGRAM_SIZE])
{
    struct writer writer = {out, BIND_DATAGRAM_SIZE, 0};
    uint8_t proof[EVP_MAX_MD_SIZE];

    write_number(&writer, DATAGRAM_BIND, 1);
    write_number(&writer, bind->seat, 4);
    write_number(&writer, bind->counter, 4);
    write_number(&writer, bind->cookie, 8);
    if (!prove(out, key, proof))
        return false;
    write_bytes(&writer, (struct bytes){proof, PROOF_SIZE});
    return true;
}

bool bind_decode(struct bytes datagram, struct bind *bind)
{
    struct reader reader = {datagram, false};

    read_number(&reader, 1);
    bind->seat = (uint32_t)read_number(&reader, 4);
    bind->counter = (uint32_t)read_number(&reader, 4);
    bind->cookie = read_number(&reader, 8);
    return datagram.size >= BIND_DATAGRAM_SIZE;
}

bool bind_is_proved(struct bytes datagram, const uint8_t key[static KEY_SIZE])
{
    uint8_t proof[EVP_MAX_MD_SIZE];

    return prove(datagram.data, key, proof) &&
           CRYPTO_memcmp(proof, datagram.data + PROVED_SIZE, PROOF_SIZE) == 0;
}
