#include "wire/seal.h"

#include <assert.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "wire/cursor.h"

enum {
    NONCE_SIZE = 12,
    NUMBER_SIZE = 8
};

static uint64_t *word_of(struct replay_window *window, uint64_t number)
{
    return &window->seen[number % REPLAY_WINDOW / 64];
}

static uint64_t bit_of(uint64_t number)
{
    return UINT64_C(1) << number % 64;
}

static void slide(struct replay_window *window, uint64_t highest)
{
    uint64_t steps = MIN(highest - window->highest, REPLAY_WINDOW);

    for (uint64_t back = 0; back < steps; back++)
        *word_of(window, highest - back) &= ~bit_of(highest - back);
    window->highest = highest;
}

bool replay_admit(struct replay_window *window, uint64_t number)
{
    if (number > window->highest)
        slide(window, number);
    if (number == 0 || window->highest - number >= REPLAY_WINDOW ||
        *word_of(window, number) & bit_of(number))
        return false;
    *word_of(window, number) |= bit_of(number);
    return true;
}

static EVP_CIPHER_CTX *new_cipher(const uint8_t *match_key, uint8_t sender, bool encrypt)
{
    uint8_t label[] = "imperium seal";
    uint8_t key[EVP_MAX_MD_SIZE];
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();

    label[sizeof label - 1] = sender;
    if (!cipher || !HMAC(EVP_sha256(), match_key, KEY_SIZE, label, sizeof label, key, NULL) ||
        !EVP_CipherInit_ex(cipher, EVP_chacha20_poly1305(), NULL, key, NULL, encrypt)) {
        EVP_CIPHER_CTX_free(cipher);
        cipher = NULL;
    }
    OPENSSL_cleanse(key, sizeof key);
    return cipher;
}

bool seal_init(struct seal *seal, const uint8_t match_key[static KEY_SIZE], uint8_t side)
{
    *seal = (struct seal){.ours = new_cipher(match_key, side, true),
                          .theirs = new_cipher(match_key, !side, false)};
    return seal->ours && seal->theirs;
}

void seal_clear(struct seal *seal)
{
    EVP_CIPHER_CTX_free(seal->ours);
    EVP_CIPHER_CTX_free(seal->theirs);
    *seal = (struct seal){0};
}

/* Either direction, up to the tag. */
static bool transform(EVP_CIPHER_CTX *cipher, const uint8_t *header, struct bytes in, uint8_t *out)
{
    uint8_t nonce[NONCE_SIZE] = {0};
    int size;

    memcpy(nonce + NONCE_SIZE - NUMBER_SIZE, header + 1, NUMBER_SIZE);
    return EVP_CipherInit_ex(cipher, NULL, NULL, NULL, nonce, -1) &&
           EVP_CipherUpdate(cipher, NULL, &size, header, SEAL_HEADER_SIZE) &&
           (in.size == 0 || EVP_CipherUpdate(cipher, out, &size, in.data, (int)in.size));
}

bool seal_wrap(struct seal *seal, struct bytes payload, uint8_t out[static DATAGRAM_MAX])
{
    struct writer header = {out, SEAL_HEADER_SIZE, 0};
    uint8_t *tag = out + SEAL_HEADER_SIZE + payload.size;
    int size;

    assert(payload.size + SEAL_OVERHEAD <= DATAGRAM_MAX);
    write_number(&header, DATAGRAM_SEALED, 1);
    write_number(&header, ++seal->sent, NUMBER_SIZE);
    return transform(seal->ours, out, payload, out + SEAL_HEADER_SIZE) &&
           EVP_CipherFinal_ex(seal->ours, tag, &size) &&
           EVP_CIPHER_CTX_ctrl(seal->ours, EVP_CTRL_AEAD_GET_TAG, SEAL_TAG_SIZE, tag) > 0;
}

bool seal_open(struct seal *seal, struct bytes datagram, uint8_t out[static DATAGRAM_MAX])
{
    uint8_t tag[SEAL_TAG_SIZE];
    int size;

    if (datagram.size < SEAL_OVERHEAD || datagram.size > DATAGRAM_MAX)
        return false;

    struct reader reader = {bytes_after(datagram, 1), false};
    uint64_t number = read_number(&reader, NUMBER_SIZE);
    struct bytes ciphertext = read_bytes(&reader, datagram.size - SEAL_OVERHEAD);

    memcpy(tag, reader.rest.data, sizeof tag);
    /* The window comes last, so that a forged number cannot move it. */
    return transform(seal->theirs, datagram.data, ciphertext, out) &&
           EVP_CIPHER_CTX_ctrl(seal->theirs, EVP_CTRL_AEAD_SET_TAG, sizeof tag, tag) > 0 &&
           EVP_CipherFinal_ex(seal->theirs, tag, &size) && replay_admit(&seal->window, number);
}
