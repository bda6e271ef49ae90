/* Hashes a password with Argon2id. */

#include "workload.h"

#include <argon2.h>

static uint8_t *password, *salt, hash[32];
static int kibibytes;

void prepare(int variant) {
  password = random_bytes(24);
  salt = random_bytes(16);
  kibibytes = 4096 + 1024 * variant;
}

void run(void) {
  int status = argon2id_hash_raw(16, kibibytes, 1, password, 24, salt, 16, hash, sizeof hash);
  require(status == ARGON2_OK, "hash");
}

void finish(void) { checksum(hash, sizeof hash); }
