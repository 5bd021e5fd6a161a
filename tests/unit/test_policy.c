#include "policy/policy.h"
#include "unit.h"

TEST(policy, the_password_is_the_first_word)
{
    struct textfile file = unit_textfile(BYTES("\n secret and a remark\nmore\n"));
    struct password password = {0};
    struct error error;

    ck_assert(password_accepts(&password, BYTES("anything")));
    ck_assert(password_load(&password, &file, "password.txt", &error));
    ck_assert(password_accepts(&password, BYTES("secret")));
    ck_assert(!password_accepts(&password, BYTES("secre")) &&
              !password_accepts(&password, BYTES("secret\0")));
    ck_assert(!password_accepts(&password, BYTES("")));
    textfile_close(&file);
}

TEST(policy, forbidden_words_match_anywhere_in_any_case)
{
    struct textfile file =
        unit_textfile(BYTES("administrator\nAdmin\nadmix\nÄRGER\nοδός\nno way\n"));
    struct error error;

    wordlist_prepare();
    struct wordlist *list = wordlist_load(&file, "words", &error);
    ck_assert(wordlist_matches(list, BYTES("theADMINs")) && wordlist_matches(list, BYTES("admix")));
    ck_assert(wordlist_matches(list, BYTES("viel ärger")) && wordlist_matches(list, BYTES("ΟΔΌΣ")));
    ck_assert(wordlist_matches(list, BYTES("No Way!")));
    ck_assert(!wordlist_matches(list, BYTES("admi")) && !wordlist_matches(list, BYTES("no")));
    wordlist_free(list);
    textfile_close(&file);
}

TEST(policy, a_word_in_another_encoding_is_named)
{
    struct textfile file = unit_textfile(BYTES("fine\n\n\xe4rger\n"));
    struct error error;

    ck_assert_ptr_null(wordlist_load(&file, "words.txt", &error));
    assert_holds(error.text, "words.txt:3: \"\\xe4rger\" is not UTF-8");
    textfile_close(&file);
}
